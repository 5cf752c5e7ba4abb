// Turns a model's deltas into calls, under any protocol, and streams their fields on the way.
import type { Fault } from '../../../machines/attempts.js';
import type { ModelReply, RawReply } from '../../../machines/prompt.js';
import type { StreamDestination } from '../../define/action.js';
import { ANSWER_NODE, type Emit, THOUGHT_NODE } from '../../define/events.js';
import { objectIn } from '../../define/json/loose-json.js';
import type { ModelDelta, ModelEnd } from '../../define/model.js';
import { ANSWER_ACTION, THOUGHT_FIELD } from '../../define/reserved-names.js';
import type { Shape } from '../../define/schema/schema.js';
import {
  type ExpectedActions,
  findAnswerParam,
  interpretJson,
  interpretPlainText,
  type Meaning,
  removeMarkers,
} from './calls.js';
import { parseWhole, type StreamingParser } from './cursor.js';
import type { ParsedReply, WrittenCall } from './draft.js';
import { imitatesPrompt, misusesMarkers, START_CHARS } from './lost-format.js';
import { createArgumentsParser, createReplyParser, type ParsedArguments } from './parser.js';
import { createPlainTextParser } from './plain-text.js';
import { noJson, type Problem, problems, toBadReplyFault, writtenCall } from './problems.js';
import { ReplyStreams, type Source, type Streamed } from './reply-streams.js';
import { RunawayError, watchForRunaway } from './runaway.js';
import { withoutMarkers } from './stray-markers.js';
import type { Place } from './text-buffer.js';
import { PARAMS_KEYS } from './wrappers.js';
import { holdsWrittenCall } from './written-call.js';
import { readWrittenResult } from './written-result.js';

export interface Expected {
  readonly actions: ExpectedActions;
  readonly nonce: string;
  readonly streamsThoughts: boolean;
  /** Set if the text before a call has guards to pass. Only the model's reasoning then streams as a thought. */
  readonly holdsRemarks?: boolean;
  /** Set if the model's reasoning streams as a part of the run's message. */
  readonly showsReasoning?: boolean;
  /** Set if the text isn't JSON. It is then the answer or, if a call follows, a thought. */
  readonly plainText?: boolean;
  /** Set for a forge call, whose result may be written as text under any protocol. */
  readonly forge?: { readonly name: string; readonly shape: Shape; readonly hasTool: boolean };
  callId(index: number): string;
}

type NativeCall = { id: string; name: string; arguments: string; parser: StreamingParser<ParsedArguments> };
type Shown = { readonly source: Source; readonly place: Place | 'thought'; readonly text: string } | 'reset' | 'call';

const thoughtTarget: StreamDestination = { nodeId: THOUGHT_NODE, contentType: 'text/markdown' };
const reasoningTarget: StreamDestination = { ...thoughtTarget, isReasoning: true };

export class IncomingReply {
  /** When the first delta came, by `Date.now()`. */
  firstDeltaAt: number | undefined;
  readonly #expected: Expected;
  readonly #hadTools: boolean;
  readonly #streams: ReplyStreams;
  readonly #parser: StreamingParser<ParsedReply | string>;
  readonly #plainTarget: StreamDestination | undefined;
  readonly #watch = watchForRunaway();
  readonly #calls: NativeCall[] = [];
  readonly #written = { text: '' };
  readonly #reasoning = { text: '' };
  /** The action whose field came last. */
  #chosen = '';
  /** Which of the two began to stream first. */
  #first: 'answer' | 'reasoning' | undefined;

  /**
   * `hadTools` means that a schema has replaced the model's tools. If the server ignores that schema, plain text is
   * still the answer.
   */
  constructor(expected: Expected, emit: Emit, hadTools = false) {
    const { actions, nonce, plainText } = expected;
    this.#expected = expected;
    this.#hadTools = hadTools;
    this.#streams = new ReplyStreams(emit, nonce);
    this.#parser = plainText ? createPlainTextParser(nonce) : createReplyParser(nonce);
    if (plainText) this.#plainTarget = actions.get(ANSWER_ACTION)?.targets.get(findAnswerParam(actions) ?? '');
  }

  /**
   * Takes the next delta, and so serves as a model's `onDelta`. It throws once the reply is too long or repeats without
   * end.
   */
  readonly push = (delta: ModelDelta): void => {
    this.firstDeltaAt ??= Date.now();
    this.#watch(delta.type === 'call' ? `${delta.name}()` : delta.text);
    this.#show(this.#take(delta));
  };

  /** Discards all that this reply has streamed, and returns it as a reply with no calls. */
  reject(finish?: ModelEnd['finish']): ModelReply {
    this.#streams.discard();
    return { raw: this.#buildRaw(finish), calls: [], thought: '', streams: [] };
  }

  end({ finish, echo }: ModelEnd): { reply: ModelReply; fault?: Fault } {
    const { actions, nonce, callId, streamsThoughts, holdsRemarks } = this.#expected;
    const read = finish === 'length' ? this.#explainCutOff() : this.#interpret();
    const meaning = 'problem' in read ? this.#withCause(read) : removeMarkers(read, actions, nonce);
    if ('problem' in meaning) return { reply: this.reject(finish), fault: toBadReplyFault(meaning) };

    const { thoughts, notice } = meaning;
    const calls = meaning.calls.map((call, index) => ({ id: this.#calls[index]?.id ?? callId(index), ...call }));
    const shownThoughts = streamsThoughts
      ? [withoutMarkers(this.#reasoning.text, nonce), ...(holdsRemarks ? [] : thoughts)]
      : [];
    const streams = this.#streams.settle([
      ...shownThoughts.map((text, index) => ({ target: this.#chooseThoughtTarget(index === 0), text })),
      ...calls.flatMap((call) => this.#listStreamedFields(call)),
    ]);
    const reasonsLate = this.#first === 'answer' && shownThoughts.some(Boolean);
    const extras = {
      ...(echo !== undefined && { echo }),
      ...(notice && { notice }),
      ...(reasonsLate && { reasonsLate }),
    };
    return { reply: { raw: this.#buildRaw(finish), calls, thought: thoughts.join('\n'), streams, ...extras } };
  }

  /** Notes it if a reply that couldn't be read also misuses the prompt's markers. */
  #withCause({ problem, code }: Problem): Problem {
    const { actions, nonce, plainText } = this.#expected;
    const isLost = !code && !plainText && misusesMarkers(this.#written.text, actions, nonce);
    return { problem, code: isLost ? 'stray_markers' : code };
  }

  /** Stores a delta, and returns the pieces of text that it gives to stream. */
  #take(delta: ModelDelta): readonly Shown[] {
    const { plainText, callId, actions, nonce } = this.#expected;
    if (delta.type === 'call') {
      const { name, id } = delta;
      const parser = createArgumentsParser(name);
      const count = this.#calls.push({ id: id || callId(this.#calls.length), name, arguments: '', parser });
      // A call has followed, so the text that was streaming as the answer was really a thought.
      return plainText && count === 1 ? ['call', { source: this.#written, place: 'thought', ...this.#written }] : [];
    }
    const { text } = delta;
    if (delta.type === 'arguments') {
      const call = this.#calls[delta.call];
      if (!call) throw new Error(`The model gave arguments for call ${delta.call}, which it never opened.`);
      call.arguments += text;
      return call.parser.push(text);
    }
    const source = delta.type === 'text' ? this.#written : this.#reasoning;
    const isStart = !plainText && source === this.#written && source.text.length < START_CHARS;
    source.text += text;
    if (isStart && imitatesPrompt(source.text, actions, nonce)) throw new RunawayError(noJson);
    const isThought = delta.type === 'reasoning' || (plainText && this.#calls.length > 0);
    return isThought ? [{ source, place: 'thought', text }] : this.#parser.push(text);
  }

  #show(pieces: readonly Shown[]): void {
    for (const piece of pieces) {
      if (piece === 'reset' || piece === 'call') this.#streams.discard(this.#reasoning, piece === 'call' || undefined);
      else if (piece.text) {
        const target = this.#findTarget(piece.place);
        const isHeld = this.#expected.holdsRemarks && target === thoughtTarget && piece.source !== this.#reasoning;
        if (!target || isHeld) continue;
        const shown = target === thoughtTarget ? this.#chooseThoughtTarget(piece.source === this.#reasoning) : target;
        this.#first ??= shown.isReasoning ? 'reasoning' : shown.nodeId === ANSWER_NODE ? 'answer' : undefined;
        this.#streams.write(piece.source, shown, piece.text);
      }
    }
  }

  /**
   * Picks the stream for a thought. Plain text before a call is a remark to the user, while the thought in a JSON reply
   * counts as reasoning.
   */
  #chooseThoughtTarget(isPrivate: boolean): StreamDestination {
    const { showsReasoning, plainText } = this.#expected;
    return showsReasoning && (isPrivate || !plainText) ? reasoningTarget : thoughtTarget;
  }

  #findTarget(place: Place | 'thought'): StreamDestination | undefined {
    const { actions, streamsThoughts } = this.#expected;
    const thoughts = streamsThoughts ? thoughtTarget : undefined;
    if (place === 'thought') return thoughts;
    if (place === 'plain') return this.#plainTarget ?? thoughts;
    if ('key' in place) {
      this.#chosen = place.action ?? '';
      return place.key === THOUGHT_FIELD ? thoughts : actions.get(this.#chosen)?.targets.get(place.key);
    }
    // A block may come before its action is known.
    const owner = [actions.get(this.#chosen), ...actions.values()].find((action) => action?.tags?.[place.tag]);
    return owner?.targets.get(owner.tags?.[place.tag]?.param ?? '');
  }

  #interpret(): Meaning {
    const { actions, plainText } = this.#expected;
    if (this.#calls.length === 0) {
      const parsed = this.#finish(this.#parser);
      if (typeof parsed === 'string') return interpretPlainText(parsed, this.#written.text, actions);
      return !parsed.ok && parsed.code === 'no_json' ? this.#interpretWithoutAction() : interpretJson(parsed, actions);
    }
    const calls: WrittenCall[] = [];
    for (const { name, parser } of this.#calls) {
      const parsed = this.#finish(parser);
      if (!parsed.ok) return { problem: `In the call of "${name}": ${parsed.problem}` };
      calls.push({ action: name, fields: parsed.fields });
    }
    return { calls, thoughts: plainText ? [this.#written.text] : [] };
  }

  #interpretWithoutAction(): Meaning {
    const { actions, forge, nonce } = this.#expected;
    const { text } = this.#written;
    if (forge) {
      const fields = readWrittenResult(text, forge.name, forge.shape, nonce);
      if (fields) return { calls: [{ action: forge.name, fields }], thoughts: [] };
      return forge.hasTool ? { ...writtenCall, problem: problems.noToolCall } : noJson;
    }
    if (!this.#hadTools || text.includes('{')) return noJson;
    const answer = interpretPlainText(parseWhole(createPlainTextParser(nonce), text), text, actions);
    return 'problem' in answer ? noJson : answer;
  }

  #explainCutOff(): Meaning {
    const { text } = this.#written;
    const { plainText, forge, actions } = this.#expected;
    if (plainText || forge?.hasTool) {
      const isWritten = this.#calls.length === 0 && holdsWrittenCall(text, (name) => actions.has(name));
      return isWritten ? writtenCall : { problem: problems.tooLong };
    }
    const lacksJson = text !== '' && !text.includes('{');
    return lacksJson
      ? { ...noJson, problem: `${problems.tooLong} ${problems.noAction}` }
      : { problem: problems.tooLong };
  }

  #finish<Result>(parser: StreamingParser<Result>): Result {
    const { result, pieces } = parser.end();
    this.#show(pieces);
    return result;
  }

  #buildRaw(finish?: ModelEnd['finish']): RawReply {
    return {
      text: this.#written.text,
      ...(this.#reasoning.text && { reasoning: this.#reasoning.text }),
      ...(this.#calls.length > 0 && { calls: this.#calls.map(({ parser: _parser, ...call }) => call) }),
      ...(finish && { finish }),
    };
  }

  #listStreamedFields({ action, fields }: WrittenCall): Streamed[] {
    return [...(this.#expected.actions.get(action)?.targets ?? [])].flatMap(([key, target]) => {
      const holders = [fields, ...PARAMS_KEYS.map((wrapper) => objectIn(fields[wrapper]))];
      const text = holders.map((holder) => holder[key]).find((value) => typeof value === 'string');
      return text === undefined ? [] : { target, text };
    });
  }
}
