// The AI SDK's route as a Next.js or Hono app has it, with a web `Response`. It is mounted as loopchart's handler is.
import { convertToModelMessages, streamText } from 'ai';
import { nodeListener } from '../../../dist/node/node.js';
import { setUp } from './ai.mjs';

export function createListener(setting) {
  const options = setUp(setting);
  return nodeListener(async (request) => {
    const messages = await convertToModelMessages((await request.json()).messages);
    return streamText({ ...options, messages }).toUIMessageStreamResponse();
  });
}
