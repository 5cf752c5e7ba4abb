import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { aiSdkModel } from '../../../dist/node/ai-sdk.js';
import * as served from './loopchart-served.mjs';

export function createListener(setting) {
  const provider = createOpenAICompatible({ name: 'bench', baseURL: setting.baseURL, apiKey: 'none' });
  return served.createListener({ ...setting, ownModel: aiSdkModel(provider(setting.model)) });
}
