// The parts of the AI SDK's provider interface that we use. They are copied here, so that no version has to be
// installed.
import type { Json, JsonObject } from '../../../machines/json.js';
import type { ServerAddress } from '../../define/model.js';
import { parseServerAddress } from '../provider/facts.js';

/** A model from a provider package of the AI SDK, such as `anthropic('claude-sonnet-4-5')`. */
export interface LanguageModel {
  /** The version of the provider interface: `v3` for AI SDK 6, and `v4` for AI SDK 7. */
  readonly specificationVersion: 'v3' | 'v4';
  /** The AI SDK's name for the provider and its API, such as `openai.responses`. */
  readonly provider: string;
  /** The provider's name for the model. It becomes the `name` of the model that `aiSdkModel` returns. */
  readonly modelId: string;
  /** Sends one request, and returns the parts of the reply as a stream. */
  doStream(options: never): PromiseLike<{ readonly stream: ReadableStream<unknown> }>;
}

/** Options or metadata, by the name of the provider that reads them. */
export type ByProvider = Readonly<Record<string, JsonObject>>;

type PartFields = { readonly id: string; readonly providerMetadata?: ByProvider };

export type Warning = Readonly<Partial<Record<'type' | 'feature' | 'setting' | 'details' | 'message', string>>>;

export type StreamPart =
  | (PartFields & { readonly type: `${'text' | 'reasoning'}-${'start' | 'end'}` | 'tool-input-end' })
  | (PartFields & { readonly type: `${'text' | 'reasoning' | 'tool-input'}-delta`; readonly delta: string })
  | (PartFields & { readonly type: 'tool-input-start'; readonly toolName: string; readonly providerExecuted?: boolean })
  | (Omit<PartFields, 'id'> & {
      readonly type: 'tool-call';
      readonly toolCallId: string;
      readonly toolName: string;
      readonly input: string;
      readonly providerExecuted?: boolean;
    })
  | (Omit<PartFields, 'id'> & {
      /** Carries the result of a tool that the provider has run. */
      readonly type: 'tool-result';
      readonly toolCallId: string;
      readonly toolName: string;
      readonly result: Json;
      readonly isError?: boolean;
      readonly preliminary?: boolean;
    })
  | { readonly type: 'source'; readonly url?: string; readonly title?: string; readonly filename?: string }
  | { readonly type: 'tool-approval-request' }
  | { readonly type: 'stream-start'; readonly warnings?: readonly Warning[] }
  | { readonly type: 'response-metadata'; readonly id?: string; readonly modelId?: string }
  | {
      readonly type: 'finish';
      readonly finishReason: { readonly unified: string; readonly raw?: string };
      readonly usage?: {
        readonly inputTokens?: { readonly total?: number; readonly cacheRead?: number; readonly cacheWrite?: number };
        readonly outputTokens?: { readonly total?: number };
      };
    }
  | { readonly type: 'error'; readonly error: unknown };

/** OpenTelemetry's names, where they differ from the first word of the AI SDK's. */
const providerNames: readonly (readonly [RegExp, string])[] = [
  [/bedrock/, 'aws.bedrock'],
  [/vertex/i, 'gcp.vertex_ai'],
  [/^google/, 'gcp.gemini'],
  [/^azure/, 'azure.ai.openai'],
  [/^mistral/, 'mistral_ai'],
  [/^xai/, 'x_ai'],
];

export function providerName({ provider }: LanguageModel): string {
  return providerNames.find(([pattern]) => pattern.test(provider))?.[1] ?? provider.replace(/\..*/, '');
}

export function usesResponsesApi({ provider }: LanguageModel): boolean {
  return provider.endsWith('.responses');
}

/**
 * Finds the server's address. The interface doesn't expose it, but the SDK's own providers keep it in one of three
 * fields.
 */
export function findServer(model: LanguageModel): ServerAddress | undefined {
  const { config } = model as {
    config?: { baseURL?: string; baseUrl?(): string; url?(request: { modelId: string; path: string }): string };
  };
  try {
    const url = config?.baseURL ?? config?.baseUrl?.() ?? config?.url?.({ modelId: model.modelId, path: '' });
    return url === undefined ? undefined : parseServerAddress(url);
  } catch {
    // A missing setting, such as a region, is reported by the first request.
    return undefined;
  }
}
