export { type AiSdkModelOptions, aiSdkModel } from './ai-sdk-model.js';
export type { LanguageModel } from './language-model.js';
