import type { Json, JsonObject } from '../../../machines/json.js';
import { listIn, objectIn } from '../../define/json/loose-json.js';
import type { ModelDelta, ModelEnd } from '../../define/model.js';
import { isFilledText, readResponseFacts, readTokenCount } from '../provider/facts.js';
import { closedEarly, Failure, parseFailure, parseFinishReason } from '../provider/failure.js';
import type { EventReader } from './read-body.js';

/** One item of a response's output, as far as it has been passed on. */
type Item = { call?: number; phase?: Json; sent: string; done?: true };

/** Turns the events of the Responses API into deltas. */
export class ResponsesReader implements EventReader {
  progress = 0;
  thinking = false;
  readonly #onDelta: (delta: ModelDelta) => void;
  readonly #items = new Map<Json | undefined, Item>();
  readonly #reasoning: JsonObject[] = [];
  /** The message that is the reply's text, and the commentary that came before it. */
  #message: Item | undefined;
  readonly #remarks: string[] = [];
  #calls = 0;
  #end: ModelEnd | undefined;

  constructor(onDelta: (delta: ModelDelta) => void) {
    this.#onDelta = onDelta;
  }

  get finished(): boolean {
    return this.#end !== undefined;
  }

  take(event: JsonObject): void {
    const { type, delta, output_index: index } = event;
    const name = String(type).replace(/^response\./, '');
    if (name === 'error' || event.error) throw parseFailure(event, { kind: 'transient' });
    if (name === 'output_item.added') this.#open(index, objectIn(event.item));
    else if (name === 'output_item.done') this.#close(index, objectIn(event.item));
    else if (name === 'output_text.delta' || name === 'function_call_arguments.delta') {
      this.#extend(this.#ensureItem(index), delta);
    } else if (name === 'reasoning_text.delta' || name === 'reasoning_summary_text.delta') {
      this.progress += 1;
      if (isFilledText(delta)) this.#onDelta({ type: 'reasoning', text: delta });
    } else if (name === 'completed' || name === 'incomplete' || name === 'failed') {
      this.#finish({ status: name, ...objectIn(event.response) });
    } else if (event.output) {
      // A server that doesn't stream sends the whole response.
      this.#finish(event);
    }
  }

  end(): ModelEnd {
    if (!this.#end) throw closedEarly();
    return this.#end;
  }

  #ensureItem(index: Json | undefined): Item {
    const item = this.#items.get(index) ?? { sent: '' };
    this.#items.set(index, item);
    return item;
  }

  #open(index: Json | undefined, { type, name, phase, call_id: id }: JsonObject): void {
    const item = this.#ensureItem(index);
    item.phase = phase ?? item.phase;
    this.progress += 1;
    this.thinking = type === 'reasoning';
    if (type !== 'function_call' || item.call !== undefined) return;
    item.call = this.#calls++;
    this.#onDelta({ type: 'call', name: String(name ?? ''), ...(isFilledText(id) && { id }) });
  }

  #extend(item: Item, text: Json | undefined): void {
    if (!isFilledText(text)) return;
    this.progress += 1;
    this.thinking = false;
    item.sent += text;
    this.#onDelta(
      item.call === undefined ? this.#buildTextDelta(item, text) : { type: 'arguments', call: item.call, text },
    );
  }

  /** Builds a text delta. A message that follows commentary replaces that commentary as the reply's text. */
  #buildTextDelta(item: Item, text: string): ModelDelta {
    const before = this.#message;
    this.#message = item;
    const restarts = before !== item && before?.phase === 'commentary' && this.#calls === 0;
    if (restarts) this.#remarks.push(before.sent);
    return { type: 'text', text, ...(restarts && { restarts }) };
  }

  /** A finished item comes whole, and may hold more than its deltas did. */
  #close(index: Json | undefined, whole: JsonObject): void {
    const item = this.#ensureItem(index);
    if (item.done) return;
    this.#open(index, whole);
    item.done = true;
    const { type, id, summary = [], encrypted_content } = whole;
    if (type === 'reasoning') {
      if (encrypted_content) this.#reasoning.push({ type, ...(id && { id }), summary, encrypted_content });
      return;
    }
    const parts = listIn(whole.content).map(objectIn);
    const refusal = parts.find((part) => part.type === 'refusal');
    if (refusal) throw new Failure(`The model refused: ${refusal.refusal}`, { kind: 'refused' });
    const text = String(whole.arguments ?? parts.map((part) => part.text ?? '').join(''));
    if (text.startsWith(item.sent)) this.#extend(item, text.slice(item.sent.length));
  }

  #finish(response: JsonObject): void {
    const { status = 'completed', error, output, id, model } = response;
    if (error || status === 'failed') throw parseFailure(error ?? undefined, { kind: 'transient' });
    // The final list is read only if nothing was streamed. Some servers leave streamed items out of it, so its indexes
    // may not match.
    if (this.#items.size === 0)
      for (const [index, item] of listIn(output).entries()) this.#close(index, objectIn(item));
    parseFinishReason(String(objectIn(response.incomplete_details).reason ?? status));
    const usage = objectIn(response.usage);
    const details = objectIn(usage.input_tokens_details);
    const [input, cacheWrite] = [readTokenCount(usage.input_tokens), readTokenCount(details.cache_write_tokens)];
    const [phase, remarks] = [this.#message?.phase, this.#remarks];
    const echo = { reasoning_items: this.#reasoning, ...(phase && { phase }), ...(remarks.length > 0 && { remarks }) };
    this.progress += 1;
    this.thinking = false;
    this.#end = {
      finish: status === 'completed' ? 'stop' : 'length',
      usage: input
        ? {
            input,
            output: readTokenCount(usage.output_tokens),
            cached: readTokenCount(details.cached_tokens),
            ...(cacheWrite && { cacheWrite }),
          }
        : undefined,
      echo: this.#reasoning.length > 0 || phase ? echo : undefined,
      response: readResponseFacts(id, model),
    };
  }
}
