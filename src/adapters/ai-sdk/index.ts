export { type AiSdkModelOptions, aiSdkModel } from './ai-sdk-model.js';
export type { LanguageModel } from './language-model.js';
export { aiSdkTools } from './tools/ai-sdk-tools.js';
export type { ProviderTool } from './tools/tool.js';
