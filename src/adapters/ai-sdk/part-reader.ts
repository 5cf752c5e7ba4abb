import type { Json, JsonObject } from '../../../machines/json.js';
import { joinSources, type Source } from '../../../machines/outcome.js';
import type { ModelDelta, ModelEnd } from '../../define/model.js';
import { parseJson, readResponseFacts, readTokenCount } from '../provider/facts.js';
import { closedEarly, Failure, parseFinishReason } from '../provider/failure.js';
import type { WireEnd } from '../provider/provider-model.js';
import { toProviderFailure } from './failure.js';
import type { ByProvider, StreamPart, Warning } from './language-model.js';

type Kind = 'text' | 'reasoning' | 'tool-call';

/** One stretch of text, one block of reasoning or one call, with the metadata that its provider gave. */
type Block = {
  readonly type: Kind;
  text: string;
  metadata?: ByProvider;
  call?: number;
  /** The part to send back in later requests, if this is a call that the provider ran or its result. */
  readonly ran?: JsonObject;
};

/** Turns a provider's stream parts into deltas, and keeps what later requests must send back to that provider. */
export class PartReader {
  readonly #onDelta: (delta: ModelDelta) => void;
  readonly #blocks: Block[] = [];
  readonly #open = new Map<string, Block>();
  readonly #sources: Source[] = [];
  readonly #followsPause: boolean;
  /** Whether a block of reasoning, or the work of the provider's own tool, has begun and not ended. */
  isThinking = false;
  #calls = 0;
  #lastText: Block | undefined;
  #warnings: readonly Warning[] = [];
  #response: ModelEnd['response'];
  #finish: (StreamPart & { type: 'finish' }) | undefined;

  constructor(onDelta: (delta: ModelDelta) => void, followsPause: boolean) {
    this.#onDelta = onDelta;
    this.#followsPause = followsPause;
  }

  get finished(): boolean {
    return this.#finish !== undefined;
  }

  /** Reads one part of the stream. Returns false if it was only a keep-alive or metadata. */
  take(part: StreamPart): boolean {
    const isProgress = this.#read(part);
    const startsTool = part.type === 'tool-call' && part.providerExecuted === true;
    if (isProgress) this.isThinking = part.type === 'reasoning-start' || part.type === 'reasoning-delta' || startsTool;
    return isProgress;
  }

  #read(part: StreamPart): boolean {
    switch (part.type) {
      case 'text-start':
      case 'reasoning-start': {
        const type = part.type === 'text-start' ? 'text' : 'reasoning';
        // An id may be used again once its block has ended.
        this.#open.delete(`${type} ${part.id}`);
        this.#ensureBlock(type, part.id, part.providerMetadata);
        return true;
      }
      case 'text-end':
      case 'reasoning-end':
        this.#ensureBlock(part.type === 'text-end' ? 'text' : 'reasoning', part.id, part.providerMetadata);
        return true;
      case 'text-delta':
      case 'reasoning-delta': {
        const type = part.type === 'text-delta' ? 'text' : 'reasoning';
        const block = this.#ensureBlock(type, part.id, part.providerMetadata);
        block.text += part.delta;
        if (part.delta)
          this.#onDelta(type === 'text' ? this.#buildTextDelta(block, part.delta) : { type, text: part.delta });
        return true;
      }
      case 'tool-input-start':
        if (!part.providerExecuted) this.#ensureCall(part.id, part.toolName, part.providerMetadata);
        return true;
      case 'tool-input-delta':
        this.#addArguments(this.#open.get(`tool-call ${part.id}`), part.delta);
        return true;
      case 'tool-call': {
        if (part.providerExecuted)
          return this.#keep(part, { input: parseJson(part.input) ?? {}, providerExecuted: true });
        const block = this.#ensureCall(part.toolCallId, part.toolName, part.providerMetadata);
        if (part.input.startsWith(block.text)) this.#addArguments(block, part.input.slice(block.text.length));
        this.#open.delete(`tool-call ${part.toolCallId}`);
        return true;
      }
      case 'tool-result':
        return (
          part.preliminary ||
          this.#keep(part, { output: { type: part.isError ? 'error-json' : 'json', value: part.result } })
        );
      case 'source': {
        const title = part.title || part.filename || part.url;
        if (title) this.#sources.push({ title, ...(part.url && { url: part.url }) });
        return true;
      }
      case 'tool-approval-request':
        throw new Failure(
          "The provider wants one of its own tools approved, which a run can't do. Turn that off in the tool's options, or make it an action.",
          { kind: 'fatal' },
        );
      case 'stream-start':
        this.#warnings = part.warnings ?? [];
        return false;
      case 'response-metadata':
        this.#response = readResponseFacts(part.id, part.modelId) ?? this.#response;
        return false;
      case 'finish':
        this.#finish = part;
        return true;
      case 'error':
        throw toProviderFailure(part.error, 'transient');
      default:
        return false;
    }
  }

  end(): WireEnd {
    const { finishReason: { unified, raw } = { unified: 'other' }, usage } = this.#finish ?? {};
    // Some providers report a broken stream only by this finish reason.
    if (unified === 'interrupted' || (unified === 'other' && !raw)) throw closedEarly();
    const finish = parseFinishReason(raw && unified !== 'stop' ? `${unified}: ${raw}` : unified);
    if (unified === 'other' && finish === 'stop' && !/eos|stop|end/i.test(raw ?? '')) {
      throw new Failure(`The server gave up on the reply (${raw}).`, { kind: 'transient' });
    }
    const { total, cacheRead, cacheWrite } = usage?.inputTokens ?? {};
    return {
      finish,
      ...(unified === 'tool-calls' && this.#calls === 0 && { lostCall: true }),
      usage: readTokenCount(total)
        ? {
            input: readTokenCount(total),
            output: readTokenCount(usage?.outputTokens?.total),
            cached: readTokenCount(cacheRead),
            ...(readTokenCount(cacheWrite) > 0 && { cacheWrite }),
          }
        : undefined,
      echo: this.#buildEcho(raw === 'pause_turn'),
      ...(this.#sources.length > 0 && { sources: joinSources([], this.#sources) }),
      response: this.#response,
      warnings: this.#warnings.map(describeWarning),
      isPaused: raw === 'pause_turn',
    };
  }

  /**
   * Builds a text delta. A message that follows commentary replaces it, and text that follows the provider's own tool
   * starts a new paragraph.
   */
  #buildTextDelta(block: Block, text: string): ModelDelta {
    const before = this.#lastText;
    this.#lastText = block;
    if (!before || before === block) return { type: 'text', text };
    const wasCommentary = Object.values(before.metadata ?? {}).some(({ phase }) => phase === 'commentary');
    if (wasCommentary && this.#calls === 0) return { type: 'text', text, restarts: true };
    const followsTool = this.#blocks.slice(this.#blocks.lastIndexOf(before)).some(({ ran }) => ran);
    return { type: 'text', text: followsTool ? `\n\n${text}` : text };
  }

  #keep(part: StreamPart & { type: 'tool-call' | 'tool-result' }, fields: JsonObject): true {
    const { type, toolCallId, toolName, providerMetadata: metadata } = part;
    this.#blocks.push({ type: 'tool-call', text: '', metadata, ran: { type, toolCallId, toolName, ...fields } });
    return true;
  }

  #ensureBlock(type: Kind, id: string, metadata: ByProvider | undefined): Block {
    let block = this.#open.get(`${type} ${id}`);
    if (!block) {
      block = { type, text: '' };
      this.#open.set(`${type} ${id}`, block);
      this.#blocks.push(block);
    }
    for (const [provider, fields] of Object.entries(metadata ?? {})) {
      block.metadata = { ...block.metadata, [provider]: { ...block.metadata?.[provider], ...fields } };
    }
    return block;
  }

  #ensureCall(id: string, name: string, metadata: ByProvider | undefined): Block {
    const block = this.#ensureBlock('tool-call', id, metadata);
    if (block.call === undefined) {
      block.call = this.#calls++;
      this.#onDelta({ type: 'call', name, id });
    }
    return block;
  }

  #addArguments(block: Block | undefined, text: string): void {
    if (block?.call === undefined || !text) return;
    block.text += text;
    this.#onDelta({ type: 'arguments', call: block.call, text });
  }

  /**
   * Builds the echo: what later requests must send back beside the reply. The history already has the text and the
   * calls, so only their order and metadata are kept. But the history has the text in one piece, so a reply with
   * several blocks of text keeps each.
   */
  #buildEcho(isPaused: boolean): Json | undefined {
    const isPartial = isPaused || this.#followsPause;
    const isNeeded = ({ type, metadata, ran }: Block) => metadata || ran || (type === 'reasoning' && this.#calls > 0);
    if (!isPartial && !this.#blocks.some(isNeeded)) return undefined;
    const keepsText = isPartial || this.#blocks.filter(({ type }) => type === 'text').length > 1;
    const parts = this.#blocks.map(({ type, text, metadata, ran }) => ({
      type,
      text: type === 'reasoning' || (type === 'text' && keepsText) ? text : undefined,
      ...ran,
      providerOptions: metadata,
    }));
    return JSON.parse(JSON.stringify({ parts }));
  }
}

function describeWarning({ type, feature, setting, details, message }: Warning): string {
  const subject = feature ?? setting;
  return [subject && (type === 'unsupported' ? `${subject} is not supported` : subject), details ?? message]
    .filter(Boolean)
    .join(': ');
}
