// A provider may bind signed reasoning to all that came before it. So it is kept with a hash of that, and goes back only
// while the hash matches. A summary, an edit or a new instruction then costs the reasoning, and not the request.
import type { Json } from '../../../machines/json.js';
import { signedAfter } from '../../../machines/prompt.js';
import { listIn, objectIn } from '../../define/json/loose-json.js';
import type { Message, ModelRequest } from '../../define/model.js';
import { hashText } from '../../model/hash.js';
import { cached } from './cached.js';

/** The fields in which Anthropic, Bedrock, Google, OpenAI and OpenRouter keep signed or encrypted reasoning. */
const SIGNED =
  /"(signature|redacted(Data|Content)|thought_?signature|encrypted_content|reasoningEncryptedContent)":"|"type":"reasoning\.encrypted"/i;

const hashObject = cached((value: object) => hashText(JSON.stringify(value)));

const hashMessage = cached((message: Message): string => {
  const { role, content, files = [] } = message;
  const call = role === 'assistant' ? message.calls : role === 'tool' && message.callId;
  // A file's bytes never change under the message that names it.
  return hashText(content) + hashText(JSON.stringify([role, call, files.map((f) => [f.name, f.base64.length])]));
});

export function isSigned(echo: Json | undefined): boolean {
  return echo !== undefined && SIGNED.test(JSON.stringify(echo));
}

export function dropUnboundReasoning(request: ModelRequest): ModelRequest {
  const hasAny = request.messages.some((message) => message.role === 'assistant' && signedAfter(message.echo));
  return hasAny ? { ...request, messages: walk(request).messages } : request;
}

/**
 * Gives the echo of the reply to `request`, with the request's hash if it is signed. An echo with the work of a provider's
 * own tools gets the hash too, since a thread keeps an answer's echo only if it has one.
 */
export function bindReasoning(echo: Json | undefined, request: ModelRequest): Json | undefined {
  const hasToolWork = listIn(objectIn(echo).parts).some((part) => objectIn(part).toolCallId);
  return hasToolWork || isSigned(echo) ? { ...objectIn(echo), signedAfter: walk(request).hash } : echo;
}

function walk({ tools, schema, messages: given }: ModelRequest): { messages: Message[]; hash: string } {
  // Some providers turn a schema into a tool.
  let hash = [tools, schema].map((format) => (format ? hashObject(format) : '')).join();
  const messages = given.map((message): Message => {
    const bound = message.role === 'assistant' ? signedAfter(message.echo) : undefined;
    const holds = bound === hash;
    // Later reasoning is also bound to whether this was sent.
    hash = hashText(`${hash}${hashMessage(message)}${holds}`);
    return message.role === 'assistant' && bound && !holds && isSigned(message.echo)
      ? { ...message, echo: undefined }
      : message;
  });
  return { messages, hash };
}
