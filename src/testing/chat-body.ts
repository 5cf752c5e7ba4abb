import type { JsonObject } from '../../machines/json.js';
import type { Message, ModelRequest, Protocol, ToolSpec } from '../define/model.js';

/** One part of a message's content, such as a text or a picture. */
export interface ChatPart {
  /** The kind of part, such as `text` or `image_url`. */
  readonly type: string;
  /** The content of a `text` part. */
  readonly text?: string;
  /** The picture of an `image_url` part, as a `data:` URL. */
  readonly image_url?: { readonly url: string };
}

/** One message of a chat completion request, as the test server received it. */
export interface ChatMessage {
  /** Says who the message is from. */
  readonly role: Message['role'];
  /** The message's text. It is a list of parts if the message has files or the request has cache marks. */
  readonly content: string | null | readonly ChatPart[];
  /** In a tool's result, the id of the call that it answers. */
  readonly tool_call_id?: string;
  /** In an assistant's message, the calls that the model made. */
  readonly tool_calls?: readonly {
    readonly id: string;
    readonly function: { readonly name: string; readonly arguments: string };
  }[];
  readonly [key: string]: unknown;
}

/**
 * The body of a chat completion request, as the test server received it. It also has any other fields that were sent.
 */
export interface ChatBody {
  /** The name of the model that was asked for. */
  readonly model: string;
  /** The messages of the prompt, in order. */
  readonly messages: readonly ChatMessage[];
  /** The tools that were offered, under the protocol `tools`. */
  readonly tools?: readonly { readonly function: ToolSpec }[];
  /** The schema that the reply must fit, under the protocol `schema`. */
  readonly response_format?: { readonly json_schema?: { readonly schema: JsonObject; readonly strict?: boolean } };
  readonly [key: string]: unknown;
}

export function detectProtocol(body: ChatBody): Protocol {
  if (body.tools) return 'tools';
  return body.response_format?.json_schema ? 'schema' : 'text';
}

/**
 * Rebuilds a `ModelRequest` from an HTTP body. The body has neither the loop's name nor its vars, so those are empty.
 */
export function toModelRequest(body: ChatBody, iteration: number, signal: AbortSignal): ModelRequest {
  const messages = body.messages.map(toMessage);
  const tools = body.tools?.map((tool) => tool.function);
  // Earlier runs of a thread leave their own markers in the history, so the last one counts.
  const markers = messages
    .filter(({ role }) => role === 'user')
    .flatMap(({ content }) => [...content.matchAll(/<\|(USER_QUERY|FORGE)_END_([A-Za-z0-9]+)\|>/g)]);
  const [, section, nonce = ''] = markers.at(-1) ?? [];
  const name = section === 'USER_QUERY' ? undefined : /^Task: (\S+)/.exec(messages[0]?.content ?? '')?.[1];
  return {
    messages,
    tools,
    schema: body.response_format?.json_schema?.schema,
    purpose: name
      ? { kind: 'forge', name }
      : { kind: 'turn', loop: '', iteration, vars: {}, actions: tools?.map((tool) => tool.name) ?? [] },
    nonce,
    signal,
  };
}

function toMessage({ role, content, tool_call_id: callId = '', tool_calls: calls }: ChatMessage): Message {
  const text = typeof content === 'string' ? content : (content ?? []).map((part) => part.text ?? '').join('');
  if (role === 'tool') return { role, callId, content: text };
  if (role === 'assistant')
    return { role, content: text, calls: calls?.map((call) => ({ id: call.id, ...call.function })) };
  return { role, content: text };
}
