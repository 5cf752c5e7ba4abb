import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { stepCountIs, streamText, tool } from 'ai';
import { descriptions, input, instruction } from '../work.mjs';
import { zodParams } from './zod-params.mjs';

export function create({ baseURL, model: id, handlers, onText }) {
  const model = createOpenAICompatible({ name: 'bench', baseURL, apiKey: 'none' })(id);
  const tools = Object.fromEntries(
    zodParams.map(([name, inputSchema]) => [
      name,
      tool({ description: descriptions[name], inputSchema, execute: handlers[name] }),
    ]),
  );
  return async () => {
    const result = streamText({
      model,
      system: instruction,
      prompt: input,
      tools,
      stopWhen: stepCountIs(1_000),
      telemetry: { isEnabled: false },
    });
    for await (const text of result.textStream) onText(text);
    return (await result.steps).at(-1).text;
  };
}
