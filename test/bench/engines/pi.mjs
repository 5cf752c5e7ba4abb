import { Agent } from '@earendil-works/pi-agent-core';
import { streamSimple } from '@earendil-works/pi-ai/api/openai-completions';
import { descriptions, input, instruction } from '../work.mjs';

export function create({ baseURL, model: id, handlers, onText }) {
  const cost = { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 };
  const model = {
    id,
    name: id,
    api: 'openai-completions',
    provider: 'bench',
    baseUrl: baseURL,
    reasoning: false,
    input: ['text'],
    cost,
    contextWindow: 128_000,
    maxTokens: 32_000,
  };
  const tool = (name, fields) => ({
    name,
    label: name,
    description: descriptions[name],
    parameters: { type: 'object', properties: fields, required: Object.keys(fields) },
    execute: async (_id, args) => ({ content: [{ type: 'text', text: handlers[name](args) }], details: {} }),
  });
  const tools = [
    tool('add', { a: { type: 'number' }, b: { type: 'number' } }),
    tool('save', { text: { type: 'string' } }),
  ];
  return async () => {
    const agent = new Agent({
      initialState: { systemPrompt: instruction, model, tools },
      streamFn: streamSimple,
      getApiKey: () => 'none',
    });
    agent.subscribe(({ assistantMessageEvent: event }) => event?.type === 'text_delta' && onText(event.delta));
    await agent.prompt(input);
    const last = agent.state.messages.at(-1);
    return last.errorMessage ?? last.content[0].text;
  };
}
