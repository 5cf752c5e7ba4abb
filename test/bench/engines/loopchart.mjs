import * as v from 'valibot';
import { createRuntime, defineLoop, defineTool } from '../../../dist/node/index.js';
import { openaiModel } from '../../../dist/node/openai.js';
import { descriptions, input, instruction } from '../work.mjs';

export const noGuards = { spin: false, verification: false, reflection: false };

export function setUp({ baseURL, model, handlers, protocol = 'tools', store, flow, ownModel }) {
  const tool = (name, fields, stream) =>
    defineTool({
      name,
      description: descriptions[name],
      params: v.object(fields),
      stream,
      parallel: true,
      execute: handlers[name],
    });
  const loop = defineLoop({
    name: 'bench',
    instruction,
    actions: [tool('add', { a: v.number(), b: v.number() }), tool('save', { text: v.string() }, { text: 'saved' })],
    maxIterations: 1_000,
    flow,
    ...noGuards,
  });
  // Room for the longest field, since no peer summarises its history.
  const contextTokens = 1_000_000;
  const runtime = createRuntime({
    model: ownModel ?? openaiModel({ model, baseURL, apiKey: 'none', protocol, contextTokens }),
    store,
  });
  return { runtime, loop };
}

export function create({ onText, thread, ...setting }) {
  const { runtime, loop } = setUp(setting);
  return async () => {
    const run = runtime.run(loop, input, { thread });
    run.events$.subscribe((event) => event.type === 'stream.delta' && onText(event.text));
    const { answer, error } = await run.result;
    return error?.message ?? answer;
  };
}
