import type { JsonObject } from '../../../machines/json.js';
import type { Model, ModelEnd, Protocol } from '../../define/model.js';
import { ModelError } from '../../model/model-error.js';
import { modelErrorOf } from '../provider/classify.js';
import { Deadline } from '../provider/deadline.js';
import { Failure } from '../provider/failure.js';
import { type AdapterOptions, commonImages, problemWith } from '../provider/options.js';
import { chatBody } from './chat-body.js';
import { ChunkReader } from './chunk-reader.js';
import { type ConnectionOptions, connect } from './connection.js';
import { type Quirks, quirksShownBy } from './quirks.js';
import { readBody } from './read-body.js';
import { responsesBody } from './responses-body.js';
import { ResponsesReader } from './responses-reader.js';
import type { Api } from './transport.js';

export interface OpenAIModelOptions extends ConnectionOptions, AdapterOptions {
  /** The model's name on the server. */
  readonly model: string;
  /** How the model says which action it chose; `text` unless set. */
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
  const { model, protocol = 'text', contextTokens, price, accepts = commonImages, params = {} } = options;
  const connection = connect(options);
  // A choice of API leaves nothing to learn about it.
  let learnt: Quirks = new Set(options.api ? ['responsesApi'] : []);

  return {
    name: model,
    protocol,
    contextTokens,
    price,
    accepts,
    server: connection.server,
    async generate(asked, onDelta): Promise<ModelEnd> {
      asked.signal.throwIfAborted();
      const quirks = learnt;
      const schema = quirks.has('noOptionalSchema') ? undefined : asked.optionalSchema;
      const request = schema ? { ...asked, schema } : asked;
      const api = options.api ?? (quirks.has('responsesApi') ? 'responses' : 'chat');
      const deadline = new Deadline(request.signal, options);
      try {
        const body = (api === 'chat' ? chatBody : responsesBody)(request, model, params, quirks);
        const response = await connection.send(api, body, deadline.signal);
        const reply = api === 'chat' ? new ChunkReader(request.tools, onDelta) : new ResponsesReader(onDelta);
        await readBody(response, reply, deadline);
        request.signal.throwIfAborted();
        return { ...reply.end(), server: connection.server };
      } catch (thrown) {
        request.signal.throwIfAborted();
        if (!(thrown instanceof Failure)) throw thrown;
        const error = modelErrorOf(thrown, connection.explain(model, thrown), request);
        const shown = error.kind === 'fatal' ? quirksShownBy(thrown, request, quirks) : [];
        // Some servers fail with a 500 on a schema that they can't compile.
        if (schema && thrown.facts.status === 500) learnt = new Set([...learnt, 'noOptionalSchema']);
        if (shown.length === 0) throw error;
        learnt = new Set([...learnt, ...shown]);
        throw new ModelError('transient', error.message, { retryAfterMs: 0 });
      } finally {
        deadline.release();
      }
    },
  };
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
