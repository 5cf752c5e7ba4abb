import { isJsonObject, type Json, type JsonObject } from '../../../machines/json.js';
import type { ModelDelta, ModelEnd, ToolSpec } from '../../define/model.js';
import { isFilledText, readResponseFacts, readTokenCount } from '../provider/facts.js';
import { Failure, parseFailure, parseFinishReason } from '../provider/failure.js';
import type { WireEnd } from '../provider/provider-model.js';
import { EchoRecorder } from './echo.js';
import type { EventReader } from './read-body.js';
import { ToolCalls } from './tool-calls.js';

/** Turns a completion's chunks into deltas. A server may leave out any field, or give it another type. */
export class ChunkReader implements EventReader {
  progress = 0;
  finished = false;
  readonly #onDelta: (delta: ModelDelta) => void;
  readonly #calls: ToolCalls;
  readonly #hasTools: boolean;
  readonly #echo = new EchoRecorder();
  #finish: ModelEnd['finish'] = 'stop';
  #usage: ModelEnd['usage'];
  #response: ModelEnd['response'];
  #refusal = '';
  #reason = '';

  constructor(tools: readonly ToolSpec[] | undefined, onDelta: (delta: ModelDelta) => void) {
    this.#onDelta = onDelta;
    this.#calls = new ToolCalls(tools ?? [], onDelta);
    this.#hasTools = tools !== undefined;
  }

  take(chunk: JsonObject): void {
    if (chunk.error || chunk.object === 'error') throw parseFailure(chunk, { kind: 'transient' });
    const choice = Array.isArray(chunk.choices) ? chunk.choices[0] : undefined;
    this.#response ??= readResponseFacts(chunk.id, chunk.model);
    this.#count(chunk.usage);
    if (isJsonObject(chunk.x_groq)) this.#count(chunk.x_groq.usage);
    if (!isJsonObject(choice)) return;
    if (choice.error) throw parseFailure(choice.error, { kind: 'transient' });
    this.#count(choice.usage);
    // A server that doesn't stream sends the whole message; some that do repeat it at the end.
    const delta = choice.delta ?? (this.progress === 0 ? choice.message : undefined);
    if (isJsonObject(delta)) this.#read(delta);
    if (isFilledText(choice.finish_reason)) this.#finishWith(choice.finish_reason);
  }

  end(): WireEnd {
    if (this.#refusal) throw new Failure(`The model refused: ${this.#refusal}`, { kind: 'refused' });
    const signatures = this.#calls.end();
    const lost = this.#hasTools && this.#reason === 'tool_calls' && signatures.length === 0;
    return {
      finish: this.#finish,
      ...(lost && { lostCall: true }),
      usage: this.#usage,
      echo: this.#echo.end(signatures),
      isPaused: this.#reason === 'pause_turn',
      response: this.#response,
    };
  }

  #read(delta: JsonObject): void {
    const { content, refusal, tool_calls: calls } = delta;
    this.#echo.take(delta);
    this.#emit('reasoning', delta.reasoning_content || delta.reasoning);
    this.#readContent('text', content);
    if (isFilledText(refusal)) {
      this.#refusal = (this.#refusal + refusal).slice(0, 1000);
      if (this.#refusal.length === 1000) this.end();
      this.#advance();
    }
    if (Array.isArray(delta.reasoning_details) && delta.reasoning_details.length > 0) this.#advance();
    if (Array.isArray(calls) && this.#calls.take(calls)) this.#advance();
  }

  #readContent(type: 'text' | 'reasoning', content: Json | undefined): void {
    if (Array.isArray(content)) for (const part of content) this.#readContent(type, part);
    else if (!isJsonObject(content)) this.#emit(type, content);
    else if (content.type === 'thinking' || content.type === 'reasoning') {
      this.#readContent('reasoning', content.thinking ?? content.text);
    } else if (content.type === 'refusal') this.#read({ refusal: content.refusal });
    else this.#emit(type, content.text);
  }

  #emit(type: 'text' | 'reasoning', text: Json | undefined): void {
    if (!isFilledText(text)) return;
    this.#advance();
    this.#onDelta({ type, text });
  }

  #advance(): void {
    this.progress += 1;
    this.finished = false;
  }

  #finishWith(reason: string): void {
    if (parseFinishReason(reason, this.#refusal) === 'length') this.#finish = 'length';
    this.#reason = reason;
    if (!this.finished) this.progress += 1;
    this.finished = true;
  }

  /** Records the usage. A server sends running totals, so the last count replaces the earlier ones. */
  #count(usage: Json | undefined): void {
    if (!isJsonObject(usage)) return;
    const input = readTokenCount(usage.prompt_tokens) || (this.#usage?.input ?? 0);
    if (input === 0) return;
    const details = isJsonObject(usage.prompt_tokens_details) ? usage.prompt_tokens_details : usage;
    const cached = readTokenCount(details.cached_tokens ?? usage.prompt_cache_hit_tokens);
    const cacheWrite =
      readTokenCount(details.cache_write_tokens ?? usage.cache_creation_input_tokens) || this.#usage?.cacheWrite;
    this.#usage = {
      input,
      // Some servers count reasoning in the total only.
      output: Math.max(
        readTokenCount(usage.completion_tokens),
        readTokenCount(usage.total_tokens) - input,
        this.#usage?.output ?? 0,
      ),
      cached: cached || (this.#usage?.cached ?? 0),
      ...(cacheWrite && { cacheWrite }),
    };
  }
}
