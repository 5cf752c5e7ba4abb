import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { Agent } from '@mastra/core/agent';
import { createTool } from '@mastra/core/tools';
import { descriptions, input, instruction } from '../work.mjs';
import { zodParams } from './zod-params.mjs';

export function create({ baseURL, model: id, handlers, onText }) {
  const model = createOpenAICompatible({ name: 'bench', baseURL, apiKey: 'none' })(id);
  const tools = Object.fromEntries(
    zodParams.map(([name, inputSchema]) => [
      name,
      createTool({ id: name, description: descriptions[name], inputSchema, execute: handlers[name] }),
    ]),
  );
  const agent = new Agent({ id: 'bench', name: 'bench', instructions: instruction, model, tools });
  return async () => {
    const result = await agent.stream(input, { maxSteps: 1_000 });
    for await (const text of result.textStream) onText(text);
    return (await result.steps).at(-1).text;
  };
}
