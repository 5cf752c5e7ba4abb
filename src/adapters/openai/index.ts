export type { ChatClient } from './connection.js';
export { type OpenAIModelOptions, openaiModel } from './openai-model.js';
