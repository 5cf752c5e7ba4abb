import type { Json } from '../../../machines/json.js';
import type { RunWait } from '../../../machines/thread.js';
import {
  chooseReplySchema,
  describeReply,
  fitsReply,
  isPastDeadline,
  WAIT_KINDS,
  type Wait,
} from '../../../machines/wait.js';
import { checkOp } from '../../define/check-op.js';
import { MAX_TIMER_MS } from '../../define/checks.js';
import { frozenCopy } from '../../define/json/copy.js';
import { toFailure } from '../../define/json/failure.js';
import type { WaitResponse } from '../../states/work/perform.js';
import { isSameJson } from '../../store/var-changes.js';

/** An open wait, and the run that it belongs to. */
export type OpenWait = RunWait;

/** The error for a response that a wait didn't take. Its `code` says why. */
export class RespondError extends Error {
  override readonly name = 'RespondError';
  /**
   * Says why the response was refused.
   *
   * - `closed`: the wait is unknown, answered or past its deadline.
   * - `invalid`: the response doesn't fit the wait, which stays open.
   * - `unready`: this process couldn't act on the response, as when it lacks a model. The wait stays open.
   */
  readonly code: 'closed' | 'invalid' | 'unready';

  constructor(message: string, code: RespondError['code'] = 'unready') {
    super(message);
    this.code = code;
  }
}

export function noSuchWait(waitId: string): RespondError {
  return new RespondError(`No wait "${waitId}" is open: it is unknown, or has been answered already.`, 'closed');
}

/** Throws unless this response may answer this wait now. */
export function checkResponse(wait: Wait, given: WaitResponse): WaitResponse {
  const { takesOp } = WAIT_KINDS[wait.kind];
  const reply = chooseReplySchema(wait);
  if (isPastDeadline(wait)) throw new RespondError(`The deadline of the wait "${wait.waitId}" has passed.`, 'closed');
  const response = withoutIdleParams(wait, given);
  if (fitsReply(reply, response)) return copyReply(response);
  if (takesOp && 'type' in Object(response)) return checkOp(response, 'The response');
  const kind = { question: 'a question', job: 'a job', approval: 'an approval', client: "a client tool's" }[wait.kind];
  const accepted = `${describeReply(reply)} ${takesOp ? 'or an op' : 'and nothing else'}`;
  throw new RespondError(`The wait "${wait.waitId}" is ${kind}. Answer it with ${accepted}.`, 'invalid');
}

/**
 * Drops the params of a response if they are the approval's own, or come with a denial. A page may send either, and
 * neither is an edit.
 */
function withoutIdleParams(wait: Wait, response: WaitResponse): WaitResponse {
  const { params, ...decision } = Object(response) as { params?: Json; approved?: unknown };
  if (wait.kind !== 'approval' || params === undefined) return response;
  return decision.approved === false || isSameJson(params, wait.params) ? (decision as WaitResponse) : response;
}

function copyReply(reply: WaitResponse): WaitResponse {
  try {
    return frozenCopy<WaitResponse>({ ...reply }, 'response');
  } catch (thrown) {
    throw new RespondError(toFailure(thrown).message, 'invalid');
  }
}

type Entry = { wait: OpenWait; response?: WaitResponse; hasEnded?: true; wake?: () => void; finish?: () => void };

function isOver({ wait, response, hasEnded }: Entry): boolean {
  return hasEnded || response !== undefined || isPastDeadline(wait);
}

/** A session's open waits. Each takes one answer, which may come before its run is ready for it. */
export class Waits {
  readonly #entries = new Map<string, Entry>();
  readonly #later: (work: () => void) => void;

  constructor(later = (work: () => void): void => void setTimeout(work, 0)) {
    this.#later = later;
  }

  get open(): OpenWait[] {
    return [...this.#entries.values()].flatMap((entry) => (isOver(entry) ? [] : entry.wait));
  }

  /** All the waits, including those that are past their deadline or whose answer hasn't been applied. */
  get all(): OpenWait[] {
    return [...this.#entries.values()].map(({ wait }) => wait);
  }

  /** Whether some wait has been answered or has timed out, so that its run is about to go on. */
  get anyIsOver(): boolean {
    return [...this.#entries.values()].some(isOver);
  }

  add(wait: OpenWait): void {
    if (!this.#entries.has(wait.waitId)) this.#entries.set(wait.waitId, { wait });
  }

  delete(waitId: string): void {
    this.#entries.get(waitId)?.finish?.();
    this.#entries.delete(waitId);
  }

  isAnswered(waitId: string): boolean {
    return this.#entries.get(waitId)?.response !== undefined;
  }

  findUnanswered(waitId: string): OpenWait | undefined {
    const entry = this.#entries.get(waitId);
    return entry?.response || entry?.hasEnded ? undefined : entry?.wait;
  }

  /** Records the response to a wait, which must be unanswered. Returns the id of the run that waits. */
  respond(waitId: string, response: WaitResponse): string {
    const entry = this.#entries.get(waitId) as Entry;
    entry.response = response;
    entry.wake?.();
    return entry.wait.runId;
  }

  /** Resolves to the response, or to undefined at the deadline or once the wait is deleted. */
  waitForResponse({ waitId, deadline }: Wait): Promise<WaitResponse | undefined> {
    const entry = this.#entries.get(waitId);
    if (!entry) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      let timer: ReturnType<typeof setTimeout> | undefined;
      const finish = (): void => {
        clearTimeout(timer);
        entry.hasEnded = true;
        resolve(entry.response);
      };
      // A deadline may lie further off than one timer reaches.
      const arm = (left: number): void => {
        timer =
          left > MAX_TIMER_MS
            ? setTimeout(() => arm(left - MAX_TIMER_MS), MAX_TIMER_MS)
            : setTimeout(finish, Math.max(0, left));
      };
      // The run goes on in a later task, so that whoever answered can subscribe to its events first.
      entry.wake = () => {
        clearTimeout(timer);
        this.#later(finish);
      };
      entry.finish = finish;
      if (entry.response) entry.wake();
      else if (deadline !== undefined) arm(deadline - Date.now());
    });
  }
}
