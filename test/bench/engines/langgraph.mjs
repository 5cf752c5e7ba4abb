import { tool } from '@langchain/core/tools';
import { createReactAgent } from '@langchain/langgraph/prebuilt';
import { ChatOpenAI } from '@langchain/openai';
import { descriptions, input, instruction } from '../work.mjs';
import { zodParams } from './zod-params.mjs';

export function create({ baseURL, model, handlers, onText, checkpointer }) {
  const llm = new ChatOpenAI({ model, apiKey: 'none', configuration: { baseURL }, maxRetries: 0 });
  const tools = zodParams.map(([name, schema]) =>
    tool(handlers[name], { name, description: descriptions[name], schema }),
  );
  const agent = createReactAgent({ llm, tools, prompt: instruction, checkpointer });
  return async () => {
    const options = {
      streamMode: ['messages', 'values'],
      recursionLimit: 2_000,
      configurable: { thread_id: crypto.randomUUID() },
    };
    let state;
    for await (const [mode, value] of await agent.stream({ messages: [{ role: 'user', content: input }] }, options)) {
      if (mode === 'values') state = value;
      else if (value[0].type === 'ai') onText(value[0].content);
    }
    return state.messages.at(-1).content;
  };
}
