import type { JsonObject } from '../../../machines/json.js';
import type { Model, Protocol } from '../../define/model.js';
import { type AdapterOptions, commonImages, problemWith } from '../provider/options.js';
import { createProviderModel, type Wire } from '../provider/provider-model.js';
import type { Quirks } from '../provider/quirks.js';
import { chatBody } from './chat-body.js';
import { ChunkReader } from './chunk-reader.js';
import { type ConnectionOptions, connect } from './connection.js';
import { findHost } from './hosts.js';
import { readBody } from './read-body.js';
import { responsesBody } from './responses-body.js';
import { ResponsesReader } from './responses-reader.js';
import type { Api } from './transport.js';

export interface OpenAIModelOptions extends ConnectionOptions, AdapterOptions {
  /** The model's name on the server. */
  readonly model: string;
  /**
   * How the model says which action it chose. Unless set, `tools` at OpenAI, Azure, OpenRouter and DeepSeek, and `text`
   * at any other server.
   */
  readonly protocol?: Protocol;
  /**
   * Unless set, chat completions, until the server says that this model needs the Responses API. `reasoning_effort`,
   * `verbosity` and the token limit in `params` carry over. That API is asked to store nothing.
   */
  readonly api?: Api;
  /** The media types of the files that the model is shown; PNG, JPEG, GIF and WebP unless set. */
  readonly accepts?: readonly string[];
  /** More fields for every request's body, such as `temperature`. */
  readonly params?: JsonObject;
}

/**
 * A model behind any server that streams OpenAI's chat completions, or its Responses API.
 *
 * Under Node it gives its requests to undici's global dispatcher, as `fetch` would, so a proxy or a `MockAgent` that is
 * set there applies. It uses the `openai` SDK with a `client`, while the global `fetch` is replaced, and outside Node.
 */
export function openaiModel(options: OpenAIModelOptions): Model {
  const problem = problemOf(options);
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
    // A choice of API leaves nothing to learn about it.
    quirks: options.api ? ['responsesApi'] : [],
    takesFilesInResults: (quirks) => apiFor(quirks) === 'responses',
    async send(request, onDelta, deadline) {
      const api = apiFor(request.quirks);
      const body = api === 'chat' ? chatBody(request, model, params, cache) : responsesBody(request, model, params);
      const response = await connection.send(api, body, deadline.signal);
      const reply = api === 'chat' ? new ChunkReader(request.tools, onDelta) : new ResponsesReader(onDelta);
      await readBody(response, reply, deadline);
      return reply.end();
    },
    explain: (failure) => connection.explain(model, failure),
  };
  return createProviderModel(wire, options);
}

function problemOf(options: OpenAIModelOptions): string | undefined {
  if (typeof options?.model !== 'string' || options.model === '') return '"model" must be the name of a model.';
  if (!['chat', 'responses', undefined].includes(options.api)) {
    return `"api" must be chat or responses, not "${options.api}".`;
  }
  if (options.client && (options.baseURL || options.apiKey)) return 'set "baseURL" and "apiKey" on the client itself.';
  return problemWith(options, {
    names: ['model', 'baseURL', 'apiKey', 'client', 'api'],
    reservedParams: ['model', 'messages', 'input', 'stream', 'tools', 'n'],
  });
}
