export type { ChatBody, ChatMessage } from './chat-body.js';
export { assertReplays } from './replay.js';
export type { ForgeReply, Scripted, Transcript, Turns } from './script.js';
export { type ScriptedModel, type ScriptedModelOptions, scriptedModel } from './scripted-model.js';
export { type StoreCheck, storeContract } from './store-contract.js';
export { type RecordedRequest, startTestServer, type TestServer, type TestServerOptions } from './test-server.js';
export type { ActionTurn, Turn } from './turn.js';
export type { WireResponse } from './wire-response.js';
