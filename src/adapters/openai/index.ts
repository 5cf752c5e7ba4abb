export type { ChatClient } from './client.js';
export { type OpenAIModelOptions, openaiModel } from './openai-model.js';
