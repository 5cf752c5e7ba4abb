// Compiled, and never run: the AI SDK's real values must fit the types that are spelled out for them.
import { anthropic } from '@ai-sdk/anthropic';
import { google } from '@ai-sdk/google';
import { openai } from '@ai-sdk/openai';
import * as ai6 from 'ai';
import * as ai7 from 'ai-7';
import { setupLoop } from 'loopchart';
import { aiSdkModel, aiSdkTools } from 'loopchart/ai-sdk';
import { z } from 'zod';

const inputSchema = z.object({ city: z.string() });
const sets: [ai6.ToolSet, ai7.ToolSet] = [{}, {}];

setupLoop<{ vars: { count: number }; deps: { unit: string }; output: number }>().defineLoop({
  name: 'assistant',
  instruction: 'Help.',
  vars: { count: 0 },
  output: z.number(),
  actions: [
    ...sets.flatMap((set) => aiSdkTools(set)),
    ...aiSdkTools({
      six: ai6.tool({
        inputSchema,
        needsApproval: ({ city }) => city === 'Rome',
        execute: async ({ city }) => city.length,
        toModelOutput: ({ output }) => ({ type: 'json', value: output }),
      }),
      seven: ai7.tool({
        inputSchema,
        contextSchema: z.object({ unit: z.string() }),
        async *execute(_, { context }) {
          yield context.unit;
        },
      }),
      inPage: ai7.tool({ inputSchema, outputSchema: z.string() }),
      dynamic: ai6.dynamicTool({ inputSchema: ai6.jsonSchema({}), execute: () => 1 }),
    }).map((action) => action.with({ idempotent: true })),
  ],
});

// @ts-expect-error A tool has an inputSchema.
aiSdkTools({ old: { parameters: inputSchema } });

aiSdkModel(anthropic('claude-sonnet-4-5'), { tools: { search: anthropic.tools.webSearch_20250305() } });
aiSdkModel(openai('gpt-5'), { tools: { search: openai.tools.webSearch() } });
aiSdkModel(google('gemini-3-pro-preview'), { tools: { search: google.tools.googleSearch({}) } });
// @ts-expect-error The tool is what this function returns.
aiSdkModel(openai('gpt-5'), { tools: { search: openai.tools.webSearch } });
