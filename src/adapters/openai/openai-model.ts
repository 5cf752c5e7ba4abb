import type { JsonObject } from '../../../machines/json.js';
import type { Model, Protocol } from '../../define/model.js';
import { type AdapterOptions, commonImages, findOptionProblem } from '../provider/options.js';
import { createProviderModel, type Wire } from '../provider/provider-model.js';
import type { Quirks } from '../provider/quirks.js';
import { buildChatBody } from './chat-body.js';
import { ChunkReader } from './chunk-reader.js';
import { type ConnectionOptions, connect } from './connection.js';
import { findHost } from './hosts.js';
import { readBody } from './read-body.js';
import { buildResponsesBody } from './responses-body.js';
import { ResponsesReader } from './responses-reader.js';
import type { Api } from './transport.js';

/** Options for `openaiModel`. */
export interface OpenAIModelOptions extends ConnectionOptions, AdapterOptions {
  /** The model's name on the server. On Azure, it is the name of the deployment. */
  readonly model: string;
  /**
   * How the model says which action it chose. Defaults to `tools` at OpenAI, Azure, OpenRouter and DeepSeek, and to
   * `text` at any other server.
   *
   * - `text` is JSON in the reply, and works with any server.
   * - `tools` is native tool calls, and costs the fewest tokens. llama.cpp needs `--jinja` for it, and vLLM needs
   *   `--enable-auto-tool-choice` and `--tool-call-parser`.
   * - `schema` is JSON that the server holds to a schema, which suits small local models. DeepSeek doesn't take it.
   */
  readonly protocol?: Protocol;
  /**
   * Which API to use. Defaults to chat completions, until the server says that this model needs the Responses API.
   *
   * `reasoning_effort`, `verbosity` and the token limit in `params` are translated for the Responses API, and that API
   * is asked to store nothing.
   */
  readonly api?: Api;
  /** The media types of the files that the model can be shown. Defaults to PNG, JPEG, GIF and WebP. */
  readonly accepts?: readonly string[];
  /**
   * More fields for every request's body, such as `temperature`. They can't set `model`, `messages`, `input`, `stream`,
   * `tools` or `n`.
   *
   * OpenAI's reasoning models take `max_completion_tokens`, not `max_tokens`. At OpenRouter, add
   * `provider: { require_parameters: true }` unless the protocol is `text`.
   */
  readonly params?: JsonObject;
}

/**
 * Creates a model that talks to OpenAI, or to any server that streams OpenAI's chat completions or its Responses API.
 * Throws a `TypeError` if an option is unknown or isn't valid.
 *
 * Create the model once and share it. Runs that use the same object queue together at a rate limit. And when the server
 * objects to something that can be changed, the request is repeated at once, and the object remembers the change.
 *
 * Under Node, requests go to undici's global dispatcher, as those of `fetch` do, so a proxy or a `MockAgent` that is
 * set there applies. They go through the `openai` package instead if you give a `client`, if the global `fetch` has
 * been replaced, or outside Node.
 *
 * @example
 * ```ts
 * import { openaiModel } from 'loopchart/openai';
 *
 * // This one reads OPENAI_API_KEY, and OPENAI_BASE_URL if it is set.
 * export const hosted = openaiModel({ model: 'my-model', price: { input: 3, output: 15 } });
 * export const local = openaiModel({ model: 'my-model', baseURL: 'http://127.0.0.1:8080/v1', contextTokens: 32_000 });
 * ```
 */
export function openaiModel(options: OpenAIModelOptions): Model {
  const problem = findProblem(options);
  if (problem) throw new TypeError(`openaiModel: ${problem}`);
  const { model, accepts = commonImages, params = {}, cache } = options;
  const connection = connect(options);
  const host = findHost(connection.server.address);
  const apiFor = (quirks: Quirks): Api => options.api ?? (quirks.has('responsesApi') ? 'responses' : 'chat');
  const wire: Wire = {
    name: model,
    provider: host?.provider,
    protocol: options.protocol ?? host?.protocol ?? 'text',
    accepts,
    server: connection.server,
    // If the user has chosen the API, this quirk counts as known, so that switching APIs is never tried as a fix.
    quirks: options.api ? ['responsesApi'] : [],
    takesFilesInResults: (quirks) => apiFor(quirks) === 'responses',
    async send(request, deltas, deadline) {
      const api = apiFor(request.quirks);
      const body =
        api === 'chat' ? buildChatBody(request, model, params, cache) : buildResponsesBody(request, model, params);
      const response = await connection.send(api, body, deadline.signal);
      const reply = api === 'chat' ? new ChunkReader(request.tools, deltas.push) : new ResponsesReader(deltas.push);
      await readBody(response, reply, deltas, deadline);
      return reply.end();
    },
    explain: (failure) => connection.explain(model, failure),
  };
  return createProviderModel(wire, options);
}

function findProblem(options: OpenAIModelOptions): string | undefined {
  if (typeof options?.model !== 'string' || options.model === '') return '"model" must be the name of a model.';
  if (!['chat', 'responses', undefined].includes(options.api)) {
    return `"api" must be chat or responses, not "${options.api}".`;
  }
  if (options.client && (options.baseURL || options.apiKey)) return 'set "baseURL" and "apiKey" on the client itself.';
  return findOptionProblem(options, {
    names: ['model', 'baseURL', 'apiKey', 'client', 'api'],
    reservedParams: ['model', 'messages', 'input', 'stream', 'tools', 'n'],
  });
}
