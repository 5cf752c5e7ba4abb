import type { Model, RuntimeOptions } from 'loopchart';
import { UsageError } from '../exit.js';
import { type ModelFlags, OWN_PROVIDER } from '../flags.js';
import type { BuildConfig } from './build-config.js';
import { loadProvider } from './provider.js';

export interface Models {
  readonly options: Pick<RuntimeOptions, 'model' | 'models'>;
  /** Which models, and where. Unset if there are none. */
  readonly label?: string;
}

export function environment(name: string): string | undefined {
  return process.env[name]?.trim() || undefined;
}

export function namesModel({ model, speedModel, qualityModel }: ModelFlags): boolean {
  return Boolean(model ?? speedModel ?? qualityModel);
}

/** Fills what the flags leave open from the environment, except for the key itself. */
export function withEnvironment(config: BuildConfig): BuildConfig {
  const provider = config.provider === OWN_PROVIDER ? undefined : config.provider;
  const named = { ...config, provider, model: config.model ?? environment('LOOPCHART_MODEL') };
  if (provider && !namesModel(named)) throw new UsageError('--provider needs a model. Add: --model NAME');
  if (!namesModel(named)) return { ...named, baseUrl: undefined };
  const url = environment(`${(provider ?? 'openai').toUpperCase().replaceAll('-', '_')}_BASE_URL`);
  // A key that was set for some other server doesn't go to a recorded one that never had any.
  const isKeyless = config.hadKey === false && Boolean(config.baseUrl ?? (url ? undefined : config.environmentUrl));
  return {
    ...named,
    environmentUrl: config.baseUrl ? undefined : (url ?? config.environmentUrl),
    hadKey: provider ? undefined : !isKeyless && environment('OPENAI_API_KEY') !== undefined,
  };
}

export async function modelsOf(config: BuildConfig): Promise<Models> {
  if (!namesModel(config)) return { options: {} };
  const { model, speedModel, qualityModel, provider } = config;
  const baseURL = config.baseUrl ?? config.environmentUrl;
  const connect = await connectorOf(config, baseURL);
  const names = [...new Set([model, qualityModel, speedModel])].filter((name) => name !== undefined);
  // Tiers that name one model share it, and so what is learnt of its server.
  const made = new Map<string | undefined, Model>();
  try {
    for (const name of names) made.set(name, connect(name, name === model ? priceOf(config.price) : undefined));
  } catch (thrown) {
    const { message } = thrown as Error;
    throw new UsageError(
      message
        .replace(/^openaiModel: t/, 'T')
        .replace(/^aiSdkModel: /, '')
        .replace(/Use "apiKey".*/, 'Set OPENAI_API_KEY instead.'),
    );
  }
  const options = { model: made.get(model), models: { speed: made.get(speedModel), quality: made.get(qualityModel) } };
  return {
    options,
    label: `${names.join(', ')} at ${baseURL ? new URL(baseURL).host : (provider ?? 'api.openai.com')}`,
  };
}

async function connectorOf(
  { provider, protocol, contextTokens, hadKey }: BuildConfig,
  baseURL: string | undefined,
): Promise<(name: string, price: Model['price']) => Model> {
  if (provider) {
    if (baseURL && !(/^https?:\/\//.test(baseURL) && URL.canParse(baseURL))) {
      throw new UsageError('The base URL must start with http:// or https://.');
    }
    const [{ aiSdkModel }, modelNamed] = await Promise.all([
      import('loopchart/ai-sdk'),
      loadProvider(provider, baseURL),
    ]);
    return (name, price) => aiSdkModel(modelNamed(name), { protocol, contextTokens, price });
  }
  const { openaiModel } = await import('loopchart/openai');
  const apiKey = hadKey ? environment('OPENAI_API_KEY') : '';
  return (model, price) => openaiModel({ model, baseURL, apiKey, protocol, contextTokens, price });
}

function priceOf(text: string | undefined): Model['price'] {
  const [input, output, cached, cacheWrite] = text?.split(',').map(Number) ?? [];
  return input === undefined || output === undefined ? undefined : { input, output, cached, cacheWrite };
}
