// What a browser may ask of a run.
import type { RunWait } from '../../machines/thread.js';
import type { Awaitable } from '../define/context.js';
import { checkResponse, noSuchWait, RespondError } from '../run/session/waits.js';
import { Refusal, readJson } from './http.js';
import type { Command } from './protocol.js';

const MAX_BODY_BYTES = 262_144;

const SHAPES =
  'Send { type: "cancel" }, { type: "steer", text }, or { type: "respond", waitId, response } with { text } or { approved, reason? } as the response.';

/** A run, as one sender may command it. */
export interface Commanded {
  readonly waits: readonly RunWait[];
  /** Throws a `Refusal` unless the sender may decide this approval. */
  checkApprover(wait: RunWait): Awaitable<void>;
  /** False if the command came too late. */
  control(command: Command): Awaitable<boolean>;
}

export async function readCommand(request: Request): Promise<Command> {
  return commandOf(await readJson(request, 'A command', MAX_BODY_BYTES));
}

export function commandOf(value: unknown): Command {
  if (!isCommand(value)) throw new Refusal(400, SHAPES);
  return value;
}

export async function obey(run: Commanded, command: Command): Promise<void> {
  if (command.type !== 'respond') {
    if (!(await run.control(command))) throw new Refusal(409, 'The run is ending, and has no next turn.');
    return;
  }
  const closed = new Refusal(409, noSuchWait(command.waitId).message);
  const wait = run.waits.find(({ waitId }) => waitId === command.waitId);
  if (!wait) throw closed;
  if (wait.kind === 'job')
    throw new Refusal(403, 'This wait is for a background job, which only the server may answer.');
  try {
    checkResponse(wait, command.response);
  } catch (thrown) {
    throw thrown instanceof RespondError ? new Refusal(409, thrown.message) : thrown;
  }
  if (wait.kind === 'approval') await run.checkApprover(wait);
  try {
    if (!(await run.control(command))) throw closed;
  } catch (thrown) {
    // Any other reason is the server's own fault, and not for a browser.
    throw thrown instanceof RespondError && thrown.message === closed.message ? closed : thrown;
  }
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
