import { type InferUITools, tool, type UIDataTypes, type UIMessage } from 'ai';
import { defineLoop, defineTool } from 'loopchart';
import { aiSdkTools } from 'loopchart/ai-sdk';
import { z } from 'zod';

// These three are plain AI SDK tools. One with no `execute` runs in the page.
const locate = tool({
  description: "Ask the user's browser for the nearest big city.",
  inputSchema: z.object({}),
  outputSchema: z.object({ city: z.string().max(80) }),
});

const weather = tool({
  description: "Get a city's forecast.",
  inputSchema: z.object({ city: z.string() }),
  // The forecast is made up. Call your weather service here.
  execute: ({ city }) => ({ city, celsius: [14, 17, 12] }),
  // The card gets every day, and the model only this sentence.
  toModelOutput: ({ output }) => ({ type: 'text', value: `It is ${output.celsius[0]} °C in ${output.city}.` }),
});

const sendMail = tool({
  description: 'Send a mail.',
  inputSchema: z.object({ to: z.email(), text: z.string() }),
  needsApproval: true,
  execute({ to, text }) {
    // Call your mail service here.
    console.log('Mail:', JSON.stringify({ to, text }));
    return { sentTo: to };
  },
});

const packingGuide = defineTool({
  name: 'packingGuide',
  description: 'Read what to pack for a trip.',
  execute(_params, { emit }) {
    const content = 'Pack layers and a raincoat.';
    emit.reference({ title: 'The packing guide', url: 'https://example.com/packing', content });
    return content;
  },
});

export const assistant = defineLoop({
  name: 'assistant',
  instruction: 'Help the user to plan a day out.',
  actions: [
    packingGuide,
    ...aiSdkTools({ locate, weather }),
    ...aiSdkTools({ sendMail }).map((action) => action.with({ editable: true })),
  ],
});

type Tools = InferUITools<{ locate: typeof locate; weather: typeof weather; sendMail: typeof sendMail }>;
export type ChatMessage = UIMessage<unknown, UIDataTypes, Tools>;
