import { createRuntime, defineAction, defineLoop, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';

export const note = defineAction({
  name: 'note',
  description: 'Record one fact.',
  params: v.object({
    text: v.string(),
    count: v.optional(v.pipe(v.number(), v.integer())),
    done: v.optional(v.boolean()),
    tags: v.optional(v.array(v.string())),
  }),
  handle: ({ params, vars }) =>
    op.Continue({ vars: { facts: [...vars.facts, params.text] }, feedback: `Recorded ${params.text}.` }),
});

export const ping = defineAction({
  name: 'ping',
  description: 'Ping.',
  handle: () => op.Continue({ feedback: 'pong' }),
});

export const noGuards = { spin: false, verification: false, reflection: false };

export const loopWith = (config = {}) =>
  defineLoop({
    name: 'notes',
    instruction: 'Take notes.',
    vars: { facts: [] },
    actions: [note, ping],
    ...noGuards,
    ...config,
  });

export const action = (name, handle, config = {}) =>
  defineAction({ name, description: `Does ${name}.`, handle, ...config });

export const noting = (text) => ({ action: 'note', params: { text } });

export function follow(run) {
  const events = [];
  run.events$.subscribe((event) => events.push(event));
  return Object.assign(events, { of: (type) => events.filter((event) => event.type === type) });
}

/** Starts a loop on a script. `script`, `runtime` and `run` are the options of each. */
export function start(loop, turns, { input = 'the input', script, runtime: runtimeOptions, run: runOptions } = {}) {
  const model = scriptedModel(turns, script);
  const runtime = createRuntime({ model, ...runtimeOptions });
  const run = runtime.run(loop, input, runOptions);
  return { model, runtime, run, events: follow(run) };
}

export async function play(...args) {
  const started = start(...args);
  return { ...started, result: await started.run.result };
}

/** What a screen would show on a node: its streams' text, with discards applied. */
export function shown(events, nodeId) {
  const streams = new Map();
  for (const event of events.filter((candidate) => candidate.nodeId === nodeId)) {
    if (event.type === 'stream.delta') streams.set(event.streamId, (streams.get(event.streamId) ?? '') + event.text);
    if (event.type === 'stream.discard') streams.delete(event.streamId);
  }
  return [...streams.values()];
}

export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

export const tick = () => new Promise((resolve) => setTimeout(resolve, 5));

export const never = () => new Promise(() => {});

export const next = (run, test) =>
  new Promise((resolve) => run.events$.subscribe((event) => test(event) && resolve(event)));
