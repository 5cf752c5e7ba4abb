import { type OpenAIModelOptions, openaiModel } from 'loopchart/openai';
import { startTestServer, type TestServerOptions } from 'loopchart/testing';
import { onTestFinished } from 'vitest';

/** A test server that closes with the test, and a model that talks to it. */
export async function serve(
  turns: Parameters<typeof startTestServer>[0],
  options: Partial<OpenAIModelOptions> = {},
  serverOptions: TestServerOptions = {},
) {
  const server = await startTestServer(turns, serverOptions);
  onTestFinished(() => server.close());
  return { server, model: openaiModel({ model: 'm', baseURL: server.baseURL, ...options }) };
}

export const chunk = (delta: object, finish_reason: string | null = null) => ({
  choices: [{ index: 0, delta, finish_reason }],
});
export const say = (content: unknown) => chunk({ content });
export const stop = chunk({}, 'stop');
export const done = 'data: [DONE]\n\n';

export const tools = ['note', 'ping'].map((name) => ({ name, description: name, parameters: { type: 'object' } }));
