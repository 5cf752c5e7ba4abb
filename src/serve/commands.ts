// What a browser may ask of a run.
import type { Run } from '../run/run.js';
import { RespondError } from '../run/session/waits.js';
import type { Command } from './protocol.js';

const MAX_BODY_BYTES = 262_144;

const SHAPES =
  'Send { type: "cancel" }, { type: "steer", text }, or { type: "respond", waitId, response } with { text } or { approved, reason? } as the response.';

/** A request that is turned down. Its message is fit for the browser. */
export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export async function readCommand(request: Request): Promise<Command> {
  // Another site's page can't send this type without the server's leave, though it can send the user's cookies.
  if (!/^application\/json\s*(;|$)/i.test(request.headers.get('content-type') ?? ''))
    throw new Refusal(415, 'Send the command as application/json.');
  const command: unknown = await new Response(request.body?.pipeThrough(bounded())).json().catch((thrown: unknown) => {
    throw thrown instanceof Refusal ? thrown : new Refusal(400, 'The body is not JSON.');
  });
  if (!isCommand(command)) throw new Refusal(400, SHAPES);
  return command;
}

export function obey(run: Run, command: Command): void {
  if (command.type === 'cancel') {
    run.cancel();
  } else if (command.type === 'steer') {
    if (!run.steer(command.text)) throw new Refusal(409, 'The run is ending, and has no next turn.');
  } else {
    if (run.waits.some(({ waitId, kind }) => waitId === command.waitId && kind === 'job'))
      throw new Refusal(403, 'This wait is for a background job, which only the server may answer.');
    try {
      run.respond(command.waitId, command.response);
    } catch (thrown) {
      throw thrown instanceof RespondError ? new Refusal(409, thrown.message) : thrown;
    }
  }
}

function bounded(): TransformStream<Uint8Array, Uint8Array> {
  let bytes = 0;
  return new TransformStream({
    transform(chunk, controller) {
      bytes += chunk.byteLength;
      if (bytes > MAX_BODY_BYTES) throw new Refusal(413, `A command may have up to ${MAX_BODY_BYTES / 1024} KiB.`);
      controller.enqueue(chunk);
    },
  });
}

function isCommand(value: unknown): value is Command {
  const { type, response } = Object(value) as Record<string, unknown>;
  if (type === 'cancel') return has(value, { type: 'string' });
  if (type === 'steer') return has(value, { type: 'string', text: 'string' });
  return (
    type === 'respond' &&
    has(value, { type: 'string', waitId: 'string', response: 'object' }) &&
    (has(response, { text: 'string' }) ||
      has(response, { approved: 'boolean' }) ||
      has(response, { approved: 'boolean', reason: 'string' }))
  );
}

/** Whether the value has exactly these fields, of these types. */
function has(value: unknown, types: Readonly<Record<string, string>>): boolean {
  const fields = Object.entries(Object(value) as object);
  return fields.length === Object.keys(types).length && fields.every(([name, field]) => typeof field === types[name]);
}
