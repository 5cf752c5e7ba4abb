import type { Model, RuntimeOptions } from 'loopchart';
import { UsageError } from '../exit.js';
import type { ModelFlags } from '../flags.js';
import type { BuildConfig } from './build-config.js';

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
  const named = { ...config, model: config.model ?? environment('LOOPCHART_MODEL') };
  if (!namesModel(named)) return { ...named, baseUrl: undefined };
  const url = environment('OPENAI_BASE_URL');
  // A key that was set for some other server doesn't go to a recorded one that never had any.
  const isKeyless = config.hadKey === false && Boolean(config.baseUrl ?? (url ? undefined : config.environmentUrl));
  return {
    ...named,
    environmentUrl: config.baseUrl ? undefined : (url ?? config.environmentUrl),
    hadKey: !isKeyless && environment('OPENAI_API_KEY') !== undefined,
  };
}

export async function modelsOf(config: BuildConfig): Promise<Models> {
  if (!namesModel(config)) return { options: {} };
  const { model, speedModel, qualityModel, protocol, contextTokens } = config;
  const { openaiModel } = await import('loopchart/openai');
  const baseURL = config.baseUrl ?? config.environmentUrl;
  const apiKey = config.hadKey ? environment('OPENAI_API_KEY') : '';
  const connect = (name: string | undefined): Model | undefined => {
    try {
      return name === undefined ? undefined : openaiModel({ model: name, baseURL, apiKey, protocol, contextTokens });
    } catch (thrown) {
      const { message } = thrown as Error;
      throw new UsageError(
        message.replace(/^openaiModel: t/, 'T').replace(/Use "apiKey".*/, 'Set OPENAI_API_KEY instead.'),
      );
    }
  };
  const options = { model: connect(model), models: { speed: connect(speedModel), quality: connect(qualityModel) } };
  const names = [...new Set([model, qualityModel, speedModel])].filter(Boolean).join(', ');
  return { options, label: `${names} at ${baseURL ? new URL(baseURL).host : 'api.openai.com'}` };
}
