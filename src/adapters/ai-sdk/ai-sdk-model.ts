import type { JsonObject } from '../../../machines/json.js';
import type { Model, ModelEnd, ModelRequest, Protocol } from '../../define/model.js';
import { ModelError } from '../../model/model-error.js';
import { modelErrorOf } from '../provider/classify.js';
import { Deadline } from '../provider/deadline.js';
import { Failure, lineOf } from '../provider/failure.js';
import { type AdapterOptions, commonImages, problemWith } from '../provider/options.js';
import { replySchema, toolSchema } from '../provider/wire-schema.js';
import { type ByProvider, isClaude, type LanguageModel, serverOf, usesResponsesApi } from './language-model.js';
import { PartReader } from './part-reader.js';
import { promptOf } from './prompt.js';
import { readStream } from './read-stream.js';

export interface AiSdkModelOptions extends AdapterOptions {
  /** How the model says which action it chose; `tools` unless set. */
  readonly protocol?: Protocol;
  /** The provider's own options, as the AI SDK takes them: `{ anthropic: { thinking: … } }`. */
  readonly providerOptions?: Readonly<Record<string, JsonObject>>;
  /** The AI SDK's settings for every call, such as `temperature` and `maxOutputTokens`. */
  readonly params?: JsonObject;
  /**
   * How long Claude caches the prompt; `5m` unless set. The cache is marked after the system prompt, and after the last
   * text that the next request will repeat. Other models cache unasked.
   */
  readonly cache?: '5m' | '1h' | false;
  /** The media types of the files that the model is shown; PNG, JPEG, GIF, WebP and PDF unless set. */
  readonly accepts?: readonly string[];
}

/** What a request can do without, and how a server names it when it objects. */
const optional = { cache: /cache_?(control|point)|prompt caching/i, toolChoice: /tool[_ ]?choice/i };
type Optional = keyof typeof optional;

/** A model from any provider of the AI SDK, of its interface V3 or V4. */
export function aiSdkModel(model: LanguageModel, options: AiSdkModelOptions = {}): Model {
  const problem = problemOf(model, options);
  if (problem) throw new TypeError(`aiSdkModel: ${problem}`);
  const { protocol = 'tools', contextTokens, price, accepts = [...commonImages, 'application/pdf'] } = options;
  const server = serverOf(model);
  const cacheMark = cacheMarkOf(model, options);
  const dropped = new Set<Optional>();

  return {
    name: model.modelId,
    protocol,
    contextTokens,
    price,
    accepts,
    server,
    async generate(request, onDelta): Promise<ModelEnd> {
      request.signal.throwIfAborted();
      const mark = dropped.has('cache') ? undefined : cacheMark;
      const forced = request.tools !== undefined && request.purpose.kind === 'forge' && !dropped.has('toolChoice');
      const deadline = new Deadline(request.signal, options);
      try {
        const call = {
          ...options.params,
          ...formatOf(request, model, options),
          prompt: promptOf(request, model, mark),
          ...(forced && { toolChoice: { type: 'required' } }),
        };
        return { ...(await readStream(model, call, new PartReader(onDelta), deadline)), server };
      } catch (thrown) {
        request.signal.throwIfAborted();
        if (!(thrown instanceof Failure)) throw thrown;
        const error = modelErrorOf(thrown, `${model.modelId} of ${model.provider}: ${lineOf(thrown)}`, request);
        const sent: Optional[] = [...(mark ? ['cache' as const] : []), ...(forced ? ['toolChoice' as const] : [])];
        const rejected = sent.find((name) => optional[name].test(thrown.facts.detail ?? ''));
        if (error.kind !== 'fatal' || !rejected) throw error;
        dropped.add(rejected);
        throw new ModelError('transient', error.message, { retryAfterMs: 0 });
      } finally {
        deadline.release();
      }
    },
  };
}

/** The tools or the schema, and the provider's options. */
function formatOf({ tools, schema }: ModelRequest, model: LanguageModel, options: AiSdkModelOptions): object {
  const isOpenAI = /^(openai|azure)\./.test(model.provider) || usesResponsesApi(model);
  const reply = schema && replySchema(schema, isOpenAI);
  const defaults = {
    // A stored item expires, and some accounts can store none. Unstored reasoning travels with the history.
    ...(usesResponsesApi(model) && { store: false }),
    ...(reply && !reply.strict && { strictJsonSchema: false }),
  };
  const given = options.providerOptions ?? {};
  const owner = given.azure && model.provider.startsWith('azure') ? 'azure' : 'openai';
  return {
    providerOptions: isOpenAI ? { ...given, [owner]: { ...defaults, ...given[owner] } } : given,
    tools: tools?.map(({ name, description, parameters }) => ({
      type: 'function',
      name,
      description,
      inputSchema: toolSchema(parameters),
      // There a tool is strict unless it says otherwise, and strict mode has no optional params.
      ...(usesResponsesApi(model) && { strict: false }),
    })),
    responseFormat: reply && { type: 'json', name: 'reply', schema: reply.schema },
  };
}

function cacheMarkOf(
  model: LanguageModel,
  { cache = '5m', providerOptions }: AiSdkModelOptions,
): ByProvider | undefined {
  if (!cache || !isClaude(model) || providerOptions?.anthropic?.cacheControl) return undefined;
  const ttl: JsonObject = cache === '1h' ? { ttl: cache } : {};
  return {
    anthropic: { cacheControl: { type: 'ephemeral', ...ttl } },
    bedrock: { cachePoint: { type: 'default', ...ttl } },
  };
}

function problemOf(model: LanguageModel, options: AiSdkModelOptions): string | undefined {
  if (typeof model?.doStream !== 'function') {
    return 'pass the model that a provider gives, as in aiSdkModel(anthropic("claude-sonnet-4-5")).';
  }
  if (!['v3', 'v4'].includes(model.specificationVersion)) {
    return `"${model.modelId}" has the interface ${model.specificationVersion}. Use a provider for AI SDK 6 or 7 (v3 or v4).`;
  }
  if (!['5m', '1h', false, undefined].includes(options.cache)) return '"cache" must be "5m", "1h" or false.';
  return problemWith(options, {
    names: ['providerOptions', 'cache'],
    reservedParams: ['prompt', 'tools', 'responseFormat', 'providerOptions', 'abortSignal'],
  });
}
