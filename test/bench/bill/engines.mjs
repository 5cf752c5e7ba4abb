// Each engine with its default settings. One gives a function that opens a conversation, which takes a message and gives the answer.
import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { jsonSchema, stepCountIs, streamText, tool } from 'ai';
import { aiSdkModel } from '../../../dist/src/adapters/ai-sdk/index.js';
import { openaiModel } from '../../../dist/src/adapters/openai/index.js';
import { createRuntime, defineLoop, defineTool } from '../../../dist/src/index.js';

const MAX_TURNS = 200;
const apiKey = 'none';

const claude = (baseURL) => createAnthropic({ baseURL, apiKey })('claude-sonnet-4-5');

export function loopchart(
  { baseURL, instruction, tools, execute, isClaude },
  { protocol = 'tools', ...settings } = {},
) {
  const actions = tools.map(({ name, description, schema }) =>
    defineTool({ name, description, params: schema, execute: (params) => execute(name, params) }),
  );
  const loop = defineLoop({ name: 'airline', instruction, actions, maxIterations: MAX_TURNS, ...settings });
  const model = isClaude ? aiSdkModel(claude(baseURL)) : openaiModel({ model: 'gpt-4o', baseURL, apiKey, protocol });
  const runtime = createRuntime({ model });
  return (thread) => async (text) => {
    const { answer, error } = await runtime.run(loop, text, { thread }).result;
    return error?.message ?? answer;
  };
}

export function ai({ baseURL, instruction, tools, execute, isClaude }) {
  const model = isClaude ? claude(baseURL) : createOpenAICompatible({ name: 'bench', baseURL, apiKey })('gpt-4o');
  const named = Object.fromEntries(
    tools.map(({ name, description, schema }) => [
      name,
      tool({ description, inputSchema: jsonSchema(schema), execute: async (params) => execute(name, params) }),
    ]),
  );
  return () => {
    const messages = [];
    return async (content) => {
      messages.push({ role: 'user', content });
      const result = streamText({
        model,
        system: instruction,
        messages,
        tools: named,
        stopWhen: stepCountIs(MAX_TURNS),
      });
      const steps = await result.steps;
      messages.push(...(await result.responseMessages));
      return steps.at(-1).text;
    };
  };
}
