// Reads and checks the commands that a browser sends to a run, and carries them out.
import type { JsonObject } from '../../machines/json.js';
import type { RunWait } from '../../machines/thread.js';
import { isReply, WAIT_KINDS } from '../../machines/wait.js';
import type { Awaitable } from '../define/context.js';
import { checkResponse, noSuchWait, RespondError } from '../run/session/waits.js';
import { Refusal, readJson } from './http.js';
import type { Command } from './protocol.js';

const MAX_BODY_BYTES = 262_144;

const SHAPES =
  'Send { type: "cancel" }, { type: "steer", text }, or { type: "respond", waitId, response } with { text }, { approved, reason?, params? }, { result } or { error } as the response. Any of them may have an id.';

/** What `obey` needs of a run, with the checks that apply to the sender of this command. */
export interface Commanded {
  readonly waits: readonly RunWait[];
  /** Throws a `Refusal` unless the sender may decide this approval, also with the params that they have written. */
  checkApprover(wait: RunWait, edited?: JsonObject): Awaitable<void>;
  /** Passes the command to the run. Returns false if it came too late. */
  control(command: Command): Awaitable<boolean>;
}

export async function readCommand(request: Request): Promise<Command> {
  return parseCommand(await readJson(request, 'A command', MAX_BODY_BYTES));
}

export function parseCommand(value: unknown): Command {
  if (!isCommand(value)) throw new Refusal(400, SHAPES);
  return value;
}

/**
 * Carries out a command, or throws a `Refusal`. An approval with edited params gets 422 if they aren't valid, or if the
 * action isn't `editable`.
 */
export async function obey(run: Commanded, command: Command): Promise<void> {
  if (command.type !== 'respond') {
    if (!(await run.control(command))) throw new Refusal(409, 'The run is ending, and has no next turn.');
    return;
  }
  const closed = new Refusal(409, noSuchWait(command.waitId).message);
  const wait = run.waits.find(({ waitId }) => waitId === command.waitId);
  if (!wait) throw closed;
  const { from } = WAIT_KINDS[wait.kind];
  if (from === 'server') throw new Refusal(403, 'This wait is for a background job, which only the server may answer.');
  let response: object;
  try {
    response = checkResponse(wait, command.response);
  } catch (thrown) {
    if (!(thrown instanceof RespondError)) throw thrown;
    const isBadEdit = thrown.code === 'invalid' && from === 'approver' && 'params' in command.response;
    throw new Refusal(isBadEdit ? 422 : 409, thrown.message);
  }
  if (from === 'approver') await run.checkApprover(wait, (response as { params?: JsonObject }).params);
  try {
    if (!(await run.control(command))) throw closed;
  } catch (thrown) {
    if (thrown instanceof RespondError && thrown.code === 'invalid') throw new Refusal(422, thrown.message);
    // Any other error is the server's own fault, so it isn't turned into a message for the browser.
    throw thrown instanceof RespondError && thrown.code === 'closed' ? closed : thrown;
  }
}

function isCommand(value: unknown): value is Command {
  const { id = '', ...order } = Object(value) as Record<string, unknown>;
  if (typeof id !== 'string') return false;
  if (order.type === 'cancel') return has(order, { type: 'string' });
  if (order.type === 'steer') return has(order, { type: 'string', text: 'string' });
  return (
    order.type === 'respond' &&
    has(order, { type: 'string', waitId: 'string', response: 'object' }) &&
    isReply(order.response)
  );
}

/** Whether the value has exactly these fields, of these types. */
function has(value: object, types: Readonly<Record<string, string>>): boolean {
  const fields = Object.entries(value);
  return fields.length === Object.keys(types).length && fields.every(([name, field]) => typeof field === types[name]);
}
