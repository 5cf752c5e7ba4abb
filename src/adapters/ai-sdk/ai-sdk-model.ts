import type { JsonObject } from '../../../machines/json.js';
import { objectIn } from '../../define/json/loose-json.js';
import type { Model, Protocol } from '../../define/model.js';
import { formatFailure } from '../provider/failure.js';
import { type AdapterOptions, commonImages, findOptionProblem } from '../provider/options.js';
import { createProviderModel, type Wire, type WireRequest } from '../provider/provider-model.js';
import { defaultTokenLimit } from '../provider/quirks.js';
import { toReplySchema } from '../provider/wire-schema.js';
import { type ByProvider, findServer, type LanguageModel, providerName, usesResponsesApi } from './language-model.js';
import { PartReader } from './part-reader.js';
import { convertPrompt } from './prompt.js';
import { findToolProblem, listProviderTools, needsTextProtocol, type ProviderTools } from './provider-tools.js';
import { readStream } from './read-stream.js';

/** Options for `aiSdkModel`. */
export interface AiSdkModelOptions extends AdapterOptions {
  /**
   * How the model says which action it chose. Defaults to `tools`. Gemini 2 can't have Google's own tools beside
   * functions or a schema, so with those it defaults to `text`, and takes no other.
   */
  readonly protocol?: Protocol;
  /**
   * Tools that the provider runs itself, by name, as in `{ search: anthropic.tools.webSearch_20250305() }`. Turns may
   * use them under any protocol, but forge calls and judges can't. What they cite is added to `result.sources`.
   *
   * They are not actions: no approval, guard or `redact` sees their calls or results, and the provider's fee for them
   * is not in `usage.usd`. Their calls and results go back to the same model in later turns and messages. Results that
   * came with signed reasoning are left out with it, once a summary or an edit has changed what came before.
   */
  readonly tools?: ProviderTools;
  /** The provider's own options, as the AI SDK takes them, such as `{ anthropic: { thinking: … } }`. */
  readonly providerOptions?: Readonly<Record<string, JsonObject>>;
  /**
   * The AI SDK's settings for every call, such as `temperature` and `maxOutputTokens`. They can't set `prompt`,
   * `tools`, `responseFormat`, `providerOptions` or `abortSignal`. For Claude on Bedrock, `maxOutputTokens` defaults to
   * 32,000 from version 3.7 on.
   */
  readonly params?: JsonObject;
  /** The media types of the files that the model can be shown. Defaults to PNG, JPEG, GIF, WebP and PDF. */
  readonly accepts?: readonly string[];
}

const explicit = { promptCacheBreakpoint: { mode: 'explicit' } };
const breakpoint: ByProvider = { openai: explicit, azure: explicit };

/**
 * Turns a model from any provider package of AI SDK 6 or 7 into a model for a runtime. The `ai` package itself isn't
 * needed. Throws a `TypeError` if the model or an option isn't valid. On Node 20, use a provider's package for AI SDK
 * 6, such as `@ai-sdk/anthropic@3` or `@ai-sdk/amazon-bedrock@4`.
 *
 * Create the model once and share it. Runs that use the same object queue together at a rate limit, and the object
 * remembers how its server needs requests changed. Each warning from the provider's package becomes a `warning` event
 * once.
 *
 * @example
 * ```ts
 * import { anthropic } from '@ai-sdk/anthropic';
 * import { createRuntime } from 'loopchart';
 * import { aiSdkModel } from 'loopchart/ai-sdk';
 *
 * const model = aiSdkModel(anthropic('claude-sonnet-4-5'), { contextTokens: 200_000 });
 * export const runtime = createRuntime({ model });
 * ```
 */
export function aiSdkModel(model: LanguageModel, options: AiSdkModelOptions = {}): Model {
  const problem = findProblem(model, options);
  if (problem) throw new TypeError(`aiSdkModel: ${problem}`);
  const isTextOnly = needsTextProtocol(model, options.tools);
  const { protocol = isTextOnly ? 'text' : 'tools', accepts = [...commonImages, 'application/pdf'] } = options;
  // With this option Anthropic places the mark itself.
  const automaticCache = options.providerOptions?.anthropic?.cacheControl;
  const cache = objectIn(automaticCache).ttl === '1h' ? '1h' : options.cache;
  const cacheMark = createCacheMark(cache);
  const wire: Wire = {
    name: model.modelId,
    provider: providerName(model),
    protocol,
    accepts,
    server: findServer(model),
    // The provider's package chooses the API and writes `stream_options`.
    quirks: [
      'plainCallIds',
      'responsesApi',
      'noStreamOptions',
      ...(automaticCache ? ['noCacheMarks' as const] : []),
      ...(isTextOnly ? ['noOptionalSchema' as const] : []),
    ],
    // Other providers would write a result's file out as JSON text.
    takesFilesInResults: () => /anthropic|bedrock|\.responses$|^google/.test(model.provider),
    send(request, deltas, deadline) {
      const call = {
        maxOutputTokens: defaultTokenLimit(request.quirks),
        // Interface V3 shows Claude's pings only as raw chunks.
        includeRawChunks: request.quirks.has('claude') || usesResponsesApi(model),
        ...options.params,
        ...buildFormat(request, model, options),
        prompt: convertPrompt(request, model, request.quirks.has('claude') ? cacheMark : breakpoint),
        ...(request.forcesTool && { toolChoice: { type: 'required' } }),
      };
      const reply = new PartReader(deltas.push, request.messages.at(-1)?.role === 'assistant');
      return readStream(model, call, reply, deltas, deadline);
    },
    explain: (failure) => `${model.modelId} of ${model.provider}: ${formatFailure(failure)}`,
  };
  return createProviderModel(wire, { ...options, cache });
}

/** Builds the part of a call that has the tools or the reply's schema, and the provider's options. */
function buildFormat(
  { tools, schema, quirks, purpose }: WireRequest,
  model: LanguageModel,
  options: AiSdkModelOptions,
): object {
  const isOpenAI = /^(openai|azure)\./.test(model.provider) || usesResponsesApi(model);
  const reply = schema && toReplySchema(schema, isOpenAI && !quirks.has('noStrict'));
  const defaults = {
    // The server is asked to store nothing, since stored items expire and some accounts may store none. Reasoning is
    // sent back with the history instead.
    ...(usesResponsesApi(model) && { store: false }),
    ...(reply && !reply.strict && { strictJsonSchema: false }),
  };
  const given = options.providerOptions ?? {};
  const owner = given.azure && model.provider.startsWith('azure') ? 'azure' : 'openai';
  const functions = tools?.map(({ name, description, parameters }) => ({
    type: 'function',
    name,
    description,
    inputSchema: parameters,
    // In the Responses API a tool is strict by default, and strict mode allows no optional params.
    ...(usesResponsesApi(model) && { strict: false }),
  }));
  const providersOwn = purpose.kind === 'turn' ? listProviderTools(options.tools ?? {}, tools) : [];
  return {
    providerOptions: isOpenAI ? { ...given, [owner]: { ...defaults, ...given[owner] } } : given,
    tools: providersOwn.length > 0 ? [...(functions ?? []), ...providersOwn] : functions,
    responseFormat: reply && { type: 'json', name: 'reply', schema: reply.schema },
  };
}

function createCacheMark(cache: AdapterOptions['cache']): ByProvider {
  const ttl: JsonObject = cache === '1h' ? { ttl: cache } : {};
  return {
    anthropic: { cacheControl: { type: 'ephemeral', ...ttl } },
    bedrock: { cachePoint: { type: 'default', ...ttl } },
  };
}

function findProblem(model: LanguageModel, options: AiSdkModelOptions): string | undefined {
  if (typeof model?.doStream !== 'function') {
    return 'pass the model that a provider gives, as in aiSdkModel(anthropic("claude-sonnet-4-5")).';
  }
  if (!['v3', 'v4'].includes(model.specificationVersion)) {
    return `"${model.modelId}" has the interface ${model.specificationVersion}. Use a provider for AI SDK 6 or 7 (v3 or v4).`;
  }
  if (needsTextProtocol(model, options.tools) && (options.protocol ?? 'text') !== 'text')
    return `"${model.modelId}" can use Google's own tools only under the protocol "text". Gemini 3 can under any.`;
  return (
    findToolProblem(options.tools) ??
    findOptionProblem(options, {
      names: ['providerOptions', 'tools'],
      reservedParams: ['prompt', 'tools', 'responseFormat', 'providerOptions', 'abortSignal'],
    })
  );
}
