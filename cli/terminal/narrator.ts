import { ANSWER_NODE, type RunEvent, type RunEventOf, THOUGHT_NODE } from '../../src/define/events.js';
import { nameState } from '../../src/define/flow/flow.js';
import { emptyStream, foldStream, type StreamEvent, type StreamState } from '../../src/define/text-stream.js';
import { NO_MODEL } from '../../src/model/tiers.js';
import { inCliTerms } from '../wording.js';
import type { Paint, Tone } from './style.js';
import { oneLine } from './text.js';

export const MAX_DETAIL_CHARS = 400;
const MAX_PARAM_CHARS = 48;
const MIN_ROOM = 24;
/** Under an action's name, past its turn number. */
export const UNDER = '    ';

/** Turns a tree's events into lines: one for each action, and one for anything out of the ordinary. */
export class Narrator {
  readonly #paint: Paint;
  readonly #columns: () => number;
  /** Each open stream, other than thoughts and answers. */
  readonly #streams = new Map<string, StreamState>();
  /** Fields stream before their action is accepted, but read better after it. */
  readonly #early = new Map<string, string[]>();
  readonly #names = new Map<string, string>();
  /** How many children of each loop have started. */
  readonly #counts = new Map<string, number>();
  /** By run, the reason for its flow's last refusal. The retry that follows one would only repeat it. */
  readonly #refusals = new Map<string, string>();
  /** The run that the last line was about. */
  #speaker: string | undefined;

  constructor(paint: Paint, columns: () => number) {
    this.#paint = paint;
    this.#columns = columns;
  }

  tell(event: RunEvent): string[] {
    const margin = this.#paint('dim', '    │'.repeat(event.depth));
    const lines = this.#linesOf(event).map((line) => margin + line);
    if (lines.length === 0) return lines;
    // Children work side by side, so a change of speaker is named.
    const isBack = event.depth > 0 && event.runId !== this.#speaker && event.type !== 'child.end';
    this.#speaker = event.type === 'child.start' ? event.childId : event.runId;
    return isBack
      ? [`${margin} ${this.#paint('dim', `${this.#names.get(event.runId) ?? oneLine(event.loop)}:`)}`, ...lines]
      : lines;
  }

  #linesOf(event: RunEvent): string[] {
    const room = Math.max(MIN_ROOM, this.#columns() - 5 * event.depth - UNDER.length - 1);
    const aside = (text = ''): string[] => (text.trim() ? [UNDER + this.#paint('dim', oneLine(text, room))] : []);
    const notice = (tone: Tone, mark: string, text: string): string[] => [
      `${UNDER}${this.#paint(tone, mark)} ${oneLine(inCliTerms(text), MAX_DETAIL_CHARS)}`,
    ];
    if ('skipped' in event && event.skipped) {
      const { message = '' } = event.error ?? {};
      return message === NO_MODEL ? [] : aside(`Skipped ${event.type}: ${message}`);
    }

    switch (event.type) {
      case 'action':
        return [
          this.#actionLine(event, room),
          ...[event.thought, ...this.#takeEarly(event)].flatMap((text) => aside(text)),
        ];
      case 'state':
        if (event.state === 'llm') this.#early.set(event.runId, []);
        else if (event.state === 'finalize') this.#early.delete(event.runId);
        return [];
      case 'stream.start':
      case 'stream.delta':
      case 'stream.end':
      case 'stream.discard':
        return aside(this.#streamed(event));
      case 'status':
        return aside(event.text);
      case 'action.failed':
        return notice('red', '✗', `${event.name} failed: ${event.error.message}`);
      case 'flow': {
        const [from, to] = [nameState(event.from), nameState(event.value)];
        return from === to
          ? aside(`The flow took ${event.event}${to && `, and stays in ${to}`}.`)
          : notice('cyan', '→', `The flow went from ${from} to ${to}, on ${event.event}.`);
      }
      case 'flow.refused': {
        this.#refusals.set(event.runId, event.reason);
        const state = oneLine(nameState(event.value), MAX_DETAIL_CHARS);
        const lead = `The flow refused${state && `, in ${state}`}:`;
        const call = describeCall(event.name, event.params, room - lead.length - 3, this.#paint);
        return [`${UNDER}${this.#paint('red', '⊘')} ${lead} ${call}`];
      }
      case 'retry':
        if (this.#refusals.get(event.runId) === event.reason) return [];
        return notice('yellow', '↻', `Trying ${event.forge ?? 'the turn'} again: ${event.reason}`);
      case 'warning':
        return notice('yellow', '!', event.message);
      case 'spin':
        return event.spinning ? notice('yellow', '!', `Going in circles. ${event.reason ?? ''}`) : [];
      case 'verification':
        return aside(`${event.met ? 'The goal is met' : 'The goal is not met yet'}. ${event.reason ?? ''}`);
      case 'reflection':
        return aside(event.advice && `Reflection: ${event.advice}`);
      case 'compaction':
        return aside(`${event.cleared ? 'Cleared the results of' : 'Summarised'} ${event.turns} earlier turns.`);
      case 'steer':
        return notice('cyan', '›', event.text);
      case 'artifact':
        return notice('green', '+', event.path ? `Saved ${event.path}` : `${event.name} (not saved)`);
      case 'wait.end':
        return event.how === 'cancelled'
          ? []
          : aside(`The ${event.kind === 'client' ? 'call' : event.kind} ${WAIT_ENDS[event.how]}.`);
      case 'result':
        // The root's cause comes with its ending. A parent may go on, and never mention its child's.
        return event.depth > 0 && event.status === 'failed' && event.error
          ? notice('red', '✗', event.error.message)
          : [];
      case 'child.start': {
        const name = this.#name(event);
        const task = oneLine(event.input, Math.max(MIN_ROOM, room - name.length - 4));
        return [
          `${UNDER}${this.#paint('dim', '╭')} ${this.#paint('bold', name)}  ${this.#paint('dim', task)}`.trimEnd(),
        ];
      }
      case 'child.end': {
        const ending =
          event.status === 'failed' ? this.#paint('red', `failed (${oneLine(event.reason)})`) : oneLine(event.status);
        return [
          `${UNDER}${this.#paint('dim', '╰')} ${this.#names.get(event.childId) ?? oneLine(event.childLoop)} ${ending}`,
        ];
      }
      default:
        return [];
    }
  }

  #actionLine({ iteration, name, params }: RunEventOf<'action'>, room: number): string {
    const turn = this.#paint('dim', oneLine(String(iteration)).padStart(3));
    // The answer is about to be printed in full.
    return `${turn} ${describeCall(name, name === 'directly_answer' ? {} : params, room, this.#paint)}`;
  }

  #name({ childId, childLoop }: RunEventOf<'child.start'>): string {
    if (!this.#names.has(childId)) {
      const number = (this.#counts.get(childLoop) ?? 0) + 1;
      this.#counts.set(childLoop, number);
      this.#names.set(childId, oneLine(number > 1 ? `${childLoop} #${number}` : childLoop));
    }
    return this.#names.get(childId) as string;
  }

  #takeEarly({ runId }: RunEvent): string[] {
    const early = this.#early.get(runId) ?? [];
    this.#early.delete(runId);
    return early;
  }

  /** A stream's text, once it is time to show it. */
  #streamed(event: StreamEvent & RunEvent): string | undefined {
    if (event.nodeId === ANSWER_NODE) return undefined;
    const early = this.#early.get(event.runId);
    // A turn's thought comes with its action.
    if (event.nodeId === THOUGHT_NODE && early) return undefined;
    const stream = foldStream(this.#streams.get(event.streamId) ?? emptyStream, event);
    if (stream.done) this.#streams.delete(event.streamId);
    else this.#streams.set(event.streamId, stream);
    if (!stream.done || stream.discarded) return undefined;
    const { text } = stream;
    early?.push(text);
    return early ? undefined : text;
  }
}

/** An action's name and the start of each param, in about `room` columns. */
export function describeCall(name: string, params: unknown, room: number, paint: Paint): string {
  const fields = Object.entries(Object(params));
  const brief = fields.map(([key, value]) => `${key}=${oneLine(briefly(value), MAX_PARAM_CHARS)}`).join(' ');
  return `${paint('cyan', oneLine(name))}  ${oneLine(brief, Math.max(MIN_ROOM, room - name.length - 2))}`.trimEnd();
}

const briefly = (value: unknown): string =>
  typeof value === 'string' && /^[^\s"]+$/.test(value) ? value : JSON.stringify(value);

const WAIT_ENDS = { answered: 'was answered', approved: 'was given', denied: 'was denied', timeout: 'timed out' };
