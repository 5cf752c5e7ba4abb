import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { convertToModelMessages, stepCountIs, streamText, tool } from 'ai';
import { descriptions, input, instruction } from '../work.mjs';
import { zodParams } from './zod-params.mjs';

export function setUp({ baseURL, model: id, handlers }) {
  const model = createOpenAICompatible({ name: 'bench', baseURL, apiKey: 'none' })(id);
  const tools = Object.fromEntries(
    zodParams.map(([name, inputSchema]) => [
      name,
      tool({ description: descriptions[name], inputSchema, execute: handlers[name] }),
    ]),
  );
  return { model, system: instruction, tools, stopWhen: stepCountIs(1_000), telemetry: { isEnabled: false } };
}

export function create({ onText, ...setting }) {
  const options = setUp(setting);
  return async () => {
    const result = streamText({ ...options, prompt: input });
    for await (const text of result.textStream) onText(text);
    return (await result.steps).at(-1).text;
  };
}

/** The AI SDK's cheapest route for `useChat`, which writes straight to Node's response and stores nothing. */
export function createListener(setting) {
  const options = setUp(setting);
  return async (request, response) => {
    const messages = await convertToModelMessages((await new Response(request).json()).messages);
    streamText({ ...options, messages }).pipeUIMessageStreamToResponse(response);
  };
}
