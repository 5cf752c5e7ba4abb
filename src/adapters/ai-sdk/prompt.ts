/// <reference lib="es2024.string" />
import { listIn, objectIn } from '../../define/json/loose-json.js';
import type { Message, ModelFile, ModelRequest } from '../../define/model.js';
import { portableId, withoutUserAfterTool } from '../provider/message-order.js';
import { type ByProvider, isClaude, type LanguageModel } from './language-model.js';

/** Stands between a message's own text and the tail that joined it. */
const separator = '\n\n';

/** A request's messages in the AI SDK's terms. `cacheMark` goes where a later request will begin the same. */
export function promptOf(request: ModelRequest, model: LanguageModel, cacheMark: ByProvider | undefined): object[] {
  // Claude takes a user's words after results, and rightly distrusts instructions inside one.
  const { lasting, tail } = isClaude(model)
    ? splitTail(request)
    : { lasting: withoutUserAfterTool(request.messages, takesFilesInResults(model)), tail: [] };
  const converter = new Converter(model);
  return [...lasting, ...tail].map((message, index) => {
    const endsTurn = index === lasting.length - 1 && request.purpose.kind === 'turn';
    const marked = cacheMark && (endsTurn || (index === 0 && message.role === 'system'));
    return { ...converter.convert(message), ...(marked && { providerOptions: cacheMark }) };
  });
}

/** Other providers would write a result's file out as JSON text. */
function takesFilesInResults({ provider }: LanguageModel): boolean {
  return /\.responses$|^google/.test(provider);
}

function splitTail({ messages, tailChars }: ModelRequest): { lasting: readonly Message[]; tail: Message[] } {
  const last = messages.at(-1);
  if (!tailChars || last?.role !== 'user') return { lasting: messages, tail: [] };
  const own = last.content.slice(0, -tailChars - separator.length);
  return {
    lasting: [...messages.slice(0, -1), ...(own ? [{ ...last, content: own }] : [])],
    tail: [{ role: 'user', content: last.content.slice(-tailChars) }],
  };
}

/** Converts one prompt's messages, in order. */
class Converter {
  readonly #isV3: boolean;
  readonly #calls = new Map<string, { toolCallId: string; toolName: string }>();
  #count = 0;

  constructor(model: LanguageModel) {
    this.#isV3 = model.specificationVersion === 'v3';
  }

  convert(message: Message): object {
    const { role, files = [] } = message;
    // Servers reject half a surrogate pair, which cutting a text can leave behind.
    const text = message.content.toWellFormed();
    if (role === 'system') return { role, content: text };
    if (role === 'assistant') return { role, content: this.#replyParts(message, text) };
    if (role === 'user') return { role, content: [...files.map((file) => this.#file(file)), { type: 'text', text }] };
    const output =
      files.length === 0
        ? { type: 'text', value: text }
        : { type: 'content', value: [{ type: 'text', text }, ...files.map((file) => this.#resultFile(file))] };
    return { role, content: [{ type: 'tool-result', ...this.#calls.get(message.callId), output }] };
  }

  /** The echo gives the parts' order and metadata. The text and the calls are the engine's, which may have mended them. */
  #replyParts({ calls = [], echo }: Message & { role: 'assistant' }, text: string): object[] {
    const texts = text.trim() ? [{ type: 'text', text }] : [];
    const toolCalls = calls.map(({ id, name, arguments: json }) => {
      this.#count += 1;
      // Another model's ids may repeat from turn to turn, or hold characters that Anthropic refuses.
      const isSound = /^[\w-]{1,40}$/.test(id) && !this.#calls.has(id);
      const call = { toolCallId: isSound ? id : portableId(`${this.#count} ${id}`), toolName: name };
      this.#calls.set(id, call);
      return { type: 'tool-call', ...call, input: JSON.parse(json) };
    });
    const echoed = listIn(objectIn(echo).parts)
      .map(objectIn)
      .flatMap((part): object[] => {
        if (part.type === 'reasoning') return [part];
        const own = (part.type === 'text' ? texts : toolCalls).shift();
        return own ? [{ ...own, providerOptions: part.providerOptions }] : [];
      });
    return [...echoed, ...texts, ...toolCalls];
  }

  #file({ name, mediaType, base64 }: ModelFile): object {
    return { type: 'file', filename: name, mediaType, data: this.#isV3 ? base64 : { type: 'data', data: base64 } };
  }

  #resultFile(file: ModelFile): object {
    if (!this.#isV3) return this.#file(file);
    return { ...this.#file(file), type: file.mediaType.startsWith('image/') ? 'image-data' : 'file-data' };
  }
}
