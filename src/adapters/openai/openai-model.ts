import type { JsonObject } from '../../../machines/json.js';
import { MAX_TIMER_MS } from '../../define/checks.js';
import type { Model, ModelEnd, Protocol } from '../../define/model.js';
import { ModelError } from '../../model/model-error.js';
import { ChunkReader } from './chunk-reader.js';
import { type ConnectionOptions, connect } from './connection.js';
import { Deadline } from './deadline.js';
import { classify, Failure } from './failure.js';
import { readBody } from './read-body.js';
import { RequestBodies } from './request-bodies.js';

export interface OpenAIModelOptions extends ConnectionOptions {
  readonly model: string;
  /** `text` unless set. */
  readonly protocol?: Protocol;
  /** The longest pause between tokens; 2 minutes unless set. */
  readonly idleTimeoutMs?: number;
  /** The longest wait for the first token; `idleTimeoutMs` if that is set, else 5 minutes. */
  readonly firstTokenTimeoutMs?: number;
  /** The size of the model's context window; 128,000 unless set. */
  readonly contextTokens?: number;
  /** More fields for every request's body, such as `temperature`. */
  readonly params?: JsonObject;
}

const optionNames: readonly (keyof OpenAIModelOptions)[] = [
  'model',
  'baseURL',
  'apiKey',
  'client',
  'protocol',
  'idleTimeoutMs',
  'firstTokenTimeoutMs',
  'contextTokens',
  'params',
];

/** A model behind any server that streams OpenAI's chat completions. */
export function openaiModel(options: OpenAIModelOptions): Model {
  check(options);
  const { model, protocol = 'text', contextTokens, params = {} } = options;
  const limits = {
    firstTokenMs: Math.min(options.firstTokenTimeoutMs ?? options.idleTimeoutMs ?? 300_000, MAX_TIMER_MS),
    idleMs: Math.min(options.idleTimeoutMs ?? 120_000, MAX_TIMER_MS),
  };
  const connection = connect(options);
  const bodies = new RequestBodies(model, params);

  return {
    name: model,
    protocol,
    contextTokens,
    server: connection.server,
    async generate(request, onDelta): Promise<ModelEnd> {
      request.signal.throwIfAborted();
      const { revision } = bodies;
      const deadline = new Deadline(request.signal, limits);
      try {
        const response = await connection.send(bodies.build(request), deadline.signal);
        const reply = new ChunkReader(request.tools, onDelta);
        await readBody(response, reply, deadline);
        request.signal.throwIfAborted();
        return { ...reply.end(), server: connection.server };
      } catch (error) {
        request.signal.throwIfAborted();
        if (!(error instanceof Failure)) throw error;
        const message = connection.explain(model, error);
        const kind = classify(error);
        if (kind === 'fatal' && bodies.adaptTo(error, request, revision)) {
          throw new ModelError('transient', message, { retryAfterMs: 0 });
        }
        throw new ModelError(kind, message, { retryAfterMs: error.facts.retryAfterMs });
      } finally {
        deadline.release();
      }
    },
  };
}

function check(options: OpenAIModelOptions): void {
  const refuse = (message: string): never => {
    throw new TypeError(`openaiModel: ${message}`);
  };
  if (typeof options?.model !== 'string' || options.model === '') refuse('"model" must be the name of a model.');
  // A misspelt baseURL would otherwise send the prompt to OpenAI.
  const unknown = Object.keys(options).find((name) => !optionNames.some((known) => known === name));
  if (unknown) refuse(`unknown option "${unknown}". Use ${optionNames.join(', ')}; request fields go in "params".`);
  if (!['text', 'tools', 'schema', undefined].includes(options.protocol)) {
    refuse(`"protocol" must be text, tools or schema, not "${options.protocol}".`);
  }
  for (const name of ['idleTimeoutMs', 'firstTokenTimeoutMs', 'contextTokens'] as const) {
    const value = options[name];
    if (value !== undefined && !(typeof value === 'number' && value > 0)) refuse(`"${name}" must be a number above 0.`);
  }
  const reserved = ['model', 'messages', 'stream', 'tools', 'n'].find((name) => name in (options.params ?? {}));
  if (reserved) refuse(`"params" can't set "${reserved}".`);
  if (options.client && (options.baseURL || options.apiKey)) refuse('set "baseURL" and "apiKey" on the client itself.');
}
