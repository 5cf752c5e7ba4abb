/// <reference lib="es2024.string" />
import { isJsonObject, type JsonObject } from '../../../machines/json.js';
import type { Message, ModelRequest, ToolSpec } from '../../define/model.js';
import { reasoningFields } from './echo.js';
import type { Failure } from './failure.js';
import { portableSchema, strictSchema } from './wire-schema.js';

/** What a request can do without, and how a server names it when it objects. */
const optional = {
  stream_options: /stream_options|include_usage/,
  tool_choice: /tool[_ ]choice/i,
  strict: /\bstrict\b|invalid schema/i,
  reasoning_details: /reasoning_details/,
  reasoning_content: /reasoning_content/,
  reasoning: /['"`.]reasoning\b(?!_)/,
  extra_content: /extra_content/,
};
type Optional = keyof typeof optional;

/** A server that names a field may be asking for it. */
const wanted = /must be (passed|preserved)|missing|required to/i;
const streamOptions = { include_usage: true };

const wireTool = cached(({ name, description, parameters }: ToolSpec) => ({
  type: 'function',
  function: { name, description, parameters: { type: 'object', properties: {}, ...portableSchema(parameters) } },
}));
const strictOf = cached(strictSchema);
const portableOf = cached(portableSchema);

/** Builds request bodies for one server, and learns which optional fields it rejects. */
export class RequestBodies {
  readonly #model: string;
  readonly #params: JsonObject;
  /** In the order in which they were dropped. */
  readonly #dropped: Optional[] = [];
  #wireMessage = cached((message: Message) => this.#convert(message));

  constructor(model: string, params: JsonObject) {
    this.#model = model;
    this.#params = params;
  }

  /** Tells `adaptTo` what a request was built with, since another may fail while it is in flight. */
  get revision(): number {
    return this.#dropped.length;
  }

  build({ messages, tools, schema, purpose }: ModelRequest): object {
    return {
      model: this.#model,
      stream: true,
      stream_options: this.#sends('stream_options') ? streamOptions : undefined,
      ...this.#params,
      messages: messages.map(this.#wireMessage),
      ...(tools?.length && { tools: tools.map(wireTool) }),
      // With one tool this forces the call, and more servers know it than the form that names the tool.
      ...(tools && purpose.kind === 'forge' && this.#sends('tool_choice') && { tool_choice: 'required' }),
      ...(schema && { response_format: this.#responseFormat(schema) }),
    };
  }

  /** Drops the optional fields that a failure objects to, and says whether the request is worth sending again. */
  adaptTo({ facts: { status = 400, detail = '' } }: Failure, request: ModelRequest, revision: number): boolean {
    if (![400, 404, 422].includes(status)) return false;
    const alreadyDropped = this.#dropped.slice(0, revision);
    const echoes = request.messages.flatMap((message) => Object.keys(echoOf(message)));
    const present = [
      'stream_options',
      ...(request.tools && request.purpose.kind === 'forge' ? ['tool_choice'] : []),
      ...(request.schema && strictOf(request.schema) ? ['strict'] : []),
      ...(wanted.test(detail) ? [] : echoes),
    ];
    const rejected = (Object.keys(optional) as Optional[]).filter(
      (name) => present.includes(name) && !alreadyDropped.includes(name) && optional[name].test(detail),
    );
    if (rejected.length === 0) return false;
    this.#dropped.push(...rejected.filter((name) => this.#sends(name)));
    this.#wireMessage = cached((message: Message) => this.#convert(message));
    return true;
  }

  #sends(name: Optional): boolean {
    return !this.#dropped.includes(name);
  }

  #responseFormat(schema: JsonObject): object {
    const strict = this.#sends('strict') && strictOf(schema);
    const format = strict ? { strict: true, schema: strict } : { schema: portableOf(schema) };
    return { type: 'json_schema', json_schema: { name: 'reply', ...format } };
  }

  #convert(message: Message): object {
    // Servers reject half a surrogate pair, which cutting a text can leave behind.
    const content = message.content.toWellFormed();
    if (message.role === 'tool') return { role: 'tool', tool_call_id: message.callId, content };
    if (message.role !== 'assistant' || !message.calls?.length) return { role: message.role, content };
    const echo = echoOf(message);
    const field = reasoningFields.find((name) => name in echo && this.#sends(name));
    const signatures = Array.isArray(echo.extra_content) && this.#sends('extra_content') ? echo.extra_content : [];
    return {
      role: 'assistant',
      content: content || null,
      ...(field && { [field]: echo[field] }),
      tool_calls: message.calls.map(({ id, name, arguments: text }, index) => ({
        id,
        type: 'function',
        function: { name, arguments: text },
        ...(signatures[index] && { extra_content: signatures[index] }),
      })),
    };
  }
}

function echoOf(message: Message): JsonObject {
  return message.role === 'assistant' && isJsonObject(message.echo) ? message.echo : {};
}

/** The engine passes the same objects from turn to turn, so each is converted once. */
function cached<Key extends object, Value>(convert: (key: Key) => Value): (key: Key) => Value {
  const cache = new WeakMap<Key, Value>();
  return (key) => {
    const known = cache.get(key);
    if (known !== undefined) return known;
    const value = convert(key);
    cache.set(key, value);
    return value;
  };
}
