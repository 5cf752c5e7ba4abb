// Decides what of a run a browser may see.
import type { JsonObject } from '../../machines/json.js';
import type { Wait } from '../../machines/loop/context.js';
import type { Failure, Outcome } from '../../machines/outcome.js';
import { isForPerson } from '../../machines/wait.js';
import { checkConfig, DefinitionError, is, type Rules } from '../define/checks.js';
import { ANSWER_NODE, type Envelope, type RunEvent, type RunEventOf } from '../define/events.js';
import { withoutUndefined } from '../define/json/copy.js';
import type { Placed } from '../run/shared/cursor.js';
import type { FollowedEvent } from '../run/shared/step-reader.js';
import type { AssistantMessage, ThreadAction } from '../store/thread/messages.js';
import type { ActionPart, MessagePart } from '../store/thread/parts.js';
import type { RemoteEvent } from './protocol.js';
import type { RunView, ViewedResult } from './view.js';

/**
 * The events that `expose.events` may name. Stream events are exposed by their node instead. `forge` is left out
 * because its prompts may hold any var.
 */
const EXPOSABLE = [
  ...['run.start', 'state', 'prompt', 'action', 'action.failed', 'op', 'retry', 'timeline', 'status', 'warning'],
  ...['steer', 'artifact', 'reference', 'compaction', 'spin', 'verification', 'reflection', 'perception'],
  ...['guard', 'call.start', 'call.end', 'flow', 'flow.refused', 'flow.outline'],
  ...['child.start', 'child.end', 'wait', 'wait.end', 'model.call', 'usage', 'result', 'run.end'],
] as const satisfies readonly RunEvent['type'][];

export const HIDDEN_ERROR: Failure = { name: 'Error', message: 'Something went wrong on the server.' };
const HIDDEN_ANSWER = 'The run stopped before it had an answer.';
const QUOTE_LETTERS = 16;

/**
 * Says what a browser may see of a run. A browser always gets the answer and its stream, status lines and waits.
 * Everything else stays on the server unless it is named here.
 */
export interface Expose<Vars = JsonObject> {
  /**
   * The names of the root run's vars to send, at the start and whenever they change. Other vars, and children's vars,
   * are removed from every event. Defaults to none.
   */
  readonly vars?: readonly (keyof Vars & string)[];
  /**
   * The types of event to send in full, from children too. Defaults to none. A page reads them in `onEvent` or
   * `events$`.
   *
   * Check what an event holds before you name it: `action` has the params and the model's thought, `op` has the
   * feedback, `wait` has a job's payload, and `result` has the output, the usage and children's answers.
   *
   * `forge` events, a guard's reason and an artifact's path are never sent. To send a stream, name its node in
   * `streams`. A thread's messages have their `actions` list only if `action` is named here, and each action's
   * `feedback` only if `op` is too.
   */
  readonly events?: readonly (typeof EXPOSABLE)[number][];
  /** The `nodeId`s whose streams to send, from children too. The root's answer is always sent. */
  readonly streams?: readonly string[];
  /** Whether to send the result's `output`. Defaults to false. */
  readonly output?: boolean;
  /**
   * Whether to send errors' own messages. Defaults to false, which sends a fixed sentence in their place. An answer is
   * replaced in the same way if it is marked `diagnostic`, or if it quotes the error of a failed run.
   */
  readonly errors?: boolean;
}

/**
 * Says what a browser may see of a thread. A message's text, questions, approvals and client tools are always sent, and
 * these options add other parts to it.
 */
export interface ThreadExpose<Vars = JsonObject> extends Expose<Vars> {
  /**
   * The names of the actions whose calls to send as parts, with their params and results. The result of a call that
   * didn't succeed is sent only if `errors` is set too. Defaults to none.
   */
  readonly actions?: readonly string[];
  /** Whether to send the model's reasoning, which no guard checks. Defaults to false. */
  readonly reasoning?: boolean;
  /** Whether to send the sources that the run cited. Defaults to false. */
  readonly sources?: boolean;
}

/** The fields of a run's outcome that decide whether its answer is shown. */
type Ending = Pick<Outcome, 'answer' | 'error' | 'diagnostic'> & { readonly status: string; readonly reason?: string };

const runRules: Rules<Expose> = {
  vars: is.names,
  events: is.names,
  streams: is.names,
  output: is.flag,
  errors: is.flag,
};
const threadRules: Rules<ThreadExpose> = { ...runRules, actions: is.names, reasoning: is.flag, sources: is.flag };

export function checkExpose(owner: 'createHandler' | 'serveRun', expose: Expose): void {
  checkConfig(`The "expose" of ${owner}`, expose, owner === 'serveRun' ? runRules : threadRules);
  const unknown = expose.events?.find((type) => !EXPOSABLE.includes(type));
  if (unknown !== undefined)
    throw new DefinitionError(
      `${owner} can't expose the event "${unknown}". Name a stream's node in "streams", or use one of: ${EXPOSABLE.join(', ')}.`,
    );
}

export class Exposure {
  readonly #expose: ThreadExpose;
  readonly #events: ReadonlySet<string>;
  /** The events since the root run failed. They are held back until its result says whether the answer may be shown. */
  #afterFailure: Placed<FollowedEvent>[] | undefined;

  constructor(expose: ThreadExpose) {
    this.#expose = expose;
    this.#events = new Set(expose.events);
  }

  exposeView(view: RunView): RunView {
    return { ...view, vars: this.exposeVars(view.vars), waits: view.waits.map((wait) => this.exposeWait(wait)) };
  }

  exposeMessage({ output, diagnostic, error, ...message }: AssistantMessage): AssistantMessage {
    const { status, reason, text, parts } = message;
    const ending = { status, reason, diagnostic, answer: text, error };
    const answer = text === '' ? undefined : parts.findLast((part) => part.type === 'text');
    return {
      ...message,
      text: text !== '' && this.#hidesAnswer(ending) ? HIDDEN_ANSWER : text,
      parts: parts.flatMap((part) => this.exposePart(part, part === answer ? ending : undefined) ?? []),
      actions: this.#events.has('action') ? message.actions.map((action) => this.#exposeAction(action)) : [],
      ...(status === 'failed' && { error: this.#exposeError(error ?? HIDDEN_ERROR) }),
      ...((this.#events.has('result') || this.#expose.output) && { output }),
    };
  }

  /** Gives undefined for a part that is hidden. `ending` is given with the part that holds the run's answer. */
  exposePart(part: MessagePart, ending?: Ending): MessagePart | undefined {
    switch (part.type) {
      case 'text':
        return ending && this.#hidesAnswer(ending) ? { ...part, text: HIDDEN_ANSWER } : part;
      case 'question':
        return part;
      case 'action':
        return this.#exposeActionPart(part);
      case 'reasoning':
        return this.#expose.reasoning ? part : undefined;
      case 'source':
        return this.#expose.sources ? part : undefined;
    }
  }

  exposeResult(result: ViewedResult, depth = 0): ViewedResult {
    const { runId, loop, status, reason, iterations, answer, output, note, usage, error, vars } = result;
    const inFull = this.#events.has('result');
    return {
      ...{ runId, loop, status, reason, iterations },
      answer: answer !== undefined && this.#hidesAnswer(result) ? HIDDEN_ANSWER : answer,
      vars: this.exposeVars(depth === 0 ? vars : {}),
      error: error && this.#exposeError(error),
      ...((inFull || this.#expose.output) && { output }),
      ...(inFull && { note, usage }),
      ...(this.#expose.sources && result.sources && { sources: result.sources }),
    };
  }

  /** Returns the events to send now, with hidden fields removed. Call it with every event of one run, in order. */
  pass(placed: Placed<FollowedEvent>): Placed<RemoteEvent>[] {
    const { event } = placed;
    const isRoot = event.depth === 0;
    if (this.#afterFailure && !(isRoot && event.type === 'result')) {
      this.#afterFailure.push(placed);
      return [];
    }
    const held = this.#afterFailure ?? [];
    const shown = event.type === 'result' && this.#hidesAnswer(event) ? held.map(withHiddenAnswer) : held;
    this.#afterFailure = isRoot && event.type === 'state' && event.state === 'failed' ? [] : undefined;
    return [...shown, placed].flatMap((one) => {
      const exposed = this.#exposeEvent(one.event);
      return exposed ? { ...one, event: exposed } : [];
    });
  }

  #exposeEvent(event: FollowedEvent): RemoteEvent | undefined {
    const isRoot = event.depth === 0;
    const named = this.#events.has(event.type);
    if ('nodeId' in event) return this.#exposeStream(event);
    switch (event.type) {
      case 'status':
      case 'wait.end':
        return event;
      case 'wait':
        return this.exposeWait(event);
      case 'op':
        return this.#exposeOp(event);
      case 'run.start': {
        if (!isRoot) return named ? event : undefined;
        const start = named ? event : { type: event.type, ...pickEnvelope(event), resumed: event.resumed };
        return { ...start, vars: this.exposeVars(event.vars) };
      }
      case 'result':
        return isRoot || named
          ? { type: event.type, ...pickEnvelope(event), ...this.exposeResult(event, event.depth) }
          : undefined;
      case 'run.end':
        return isRoot || named ? event : undefined;
      case 'guard':
        // A guard's reason may quote the very words that it has held back.
        return named ? this.#withSafeError({ ...event, reason: undefined }) : undefined;
      case 'artifact':
        return named ? { ...event, path: undefined } : undefined;
      default:
        return named ? this.#withSafeError(event) : undefined;
    }
  }

  #exposeStream(event: Extract<RunEvent, { nodeId: string }>): RemoteEvent | undefined {
    const isAnswer = event.nodeId === ANSWER_NODE && event.depth === 0;
    return isAnswer || this.#expose.streams?.includes(event.nodeId) ? event : undefined;
  }

  #exposeActionPart(part: ActionPart): ActionPart | undefined {
    const { result, ...call } = part;
    if (part.client) return part;
    if (!this.#expose.actions?.includes(part.name)) return part.approval && { ...call, params: part.approval.params };
    if (part.status === 'done' || this.#expose.errors) return part;
    // The model is told of an error, or of a guard's reasons, in the result.
    return withoutUndefined({ ...call, result: part.status === 'failed' ? HIDDEN_ERROR.message : undefined });
  }

  /** A failed action's feedback is its error message, so it is shown only if errors are exposed. */
  #exposeAction({ feedback, ...action }: ThreadAction): ThreadAction {
    const isShown = this.#events.has('op') && (action.status === 'done' || this.#expose.errors);
    return isShown ? { ...action, feedback } : action;
  }

  #exposeOp(event: RunEventOf<'op'>): RemoteEvent | undefined {
    const isRoot = event.depth === 0;
    const vars = this.exposeVars(isRoot ? event.vars : {});
    const unset = event.unset?.filter((name) => isRoot && this.#expose.vars?.includes(name)) ?? [];
    const patch = {
      vars: Object.keys(vars).length > 0 ? vars : undefined,
      unset: unset.length > 0 ? unset : undefined,
    };
    if (this.#events.has('op')) return this.#withSafeError({ ...event, ...patch });
    return patch.vars || patch.unset ? { type: 'op', ...pickEnvelope(event), op: event.op, ...patch } : undefined;
  }

  exposeWait<Given extends Wait>(wait: Given): Given {
    return !isForPerson(wait) && !this.#events.has('wait') ? { ...wait, job: null } : wait;
  }

  exposeVars(vars: JsonObject = {}): JsonObject {
    return Object.fromEntries(Object.entries(vars).filter(([name]) => this.#expose.vars?.includes(name)));
  }

  #withSafeError(event: RunEvent): RunEvent {
    return 'error' in event && event.error ? { ...event, error: this.#exposeError(event.error) } : event;
  }

  #exposeError(error: Failure): Failure {
    return this.#expose.errors ? error : HIDDEN_ERROR;
  }

  #hidesAnswer(outcome: Ending): boolean {
    return !this.#expose.errors && tellsInternals(outcome);
  }
}

/** Replaces the answer's text with a fixed sentence. After a run has failed, its whole answer comes as one delta. */
function withHiddenAnswer(placed: Placed<FollowedEvent>): Placed<FollowedEvent> {
  const { event, epoch } = placed;
  return event.type === 'stream.delta' && event.nodeId === ANSWER_NODE
    ? { event: { ...event, text: HIDDEN_ANSWER }, epoch, end: HIDDEN_ANSWER.length }
    : placed;
}

/**
 * Whether the answer reveals an error. A loop's own answer may quote the error escaped for Markdown and cut short, so
 * only the first letters and digits are compared.
 */
function tellsInternals({ status, reason = 'fail', diagnostic, answer = '', error }: Ending): boolean {
  if (diagnostic) return true;
  // The engine itself words the error of a limit, so that error reveals nothing.
  if (status !== 'failed' || ['max_iterations', 'budget', 'spin'].includes(reason)) return false;
  const opening = keepLetters(error?.message ?? '').slice(0, QUOTE_LETTERS);
  return opening !== '' && keepLetters(answer).includes(opening);
}

function keepLetters(text: string): string {
  return text.replace(/&#?\w+;|[^\p{L}\p{N}]/gu, '');
}

function pickEnvelope({ seq, at, runId, loop, iteration, depth, parentId }: Envelope): Envelope {
  return { seq, at, runId, loop, iteration, depth, parentId };
}
