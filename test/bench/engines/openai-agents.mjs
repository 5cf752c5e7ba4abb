import { Agent, OpenAIChatCompletionsModel, Runner, setTracingDisabled, tool } from '@openai/agents';
import OpenAI from 'openai';
import { descriptions, input, instruction } from '../work.mjs';
import { zodParams } from './zod-params.mjs';

setTracingDisabled(true);

export function create({ baseURL, model: id, handlers, onText }) {
  const model = new OpenAIChatCompletionsModel(new OpenAI({ baseURL, apiKey: 'none', maxRetries: 0 }), id);
  const tools = zodParams.map(([name, parameters]) =>
    tool({ name, description: descriptions[name], parameters, execute: handlers[name] }),
  );
  const agent = new Agent({ name: 'bench', instructions: instruction, model, tools });
  const runner = new Runner({ tracingDisabled: true });
  return async () => {
    const result = await runner.run(agent, input, { stream: true, maxTurns: 1_000 });
    for await (const text of result.toTextStream()) onText(text);
    await result.completed;
    return result.finalOutput;
  };
}
