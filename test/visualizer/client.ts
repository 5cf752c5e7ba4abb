import { createParser } from 'eventsource-parser';
import { createRuntime } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { startVisualizer } from 'loopchart/visualizer';
import { onTestFinished } from 'vitest';

export async function started(turns = [], options = {}) {
  const visualizer = await startVisualizer(options);
  onTestFinished(() => visualizer.close());
  const model = scriptedModel(turns);
  const runtime = createRuntime({ model, store: options.store, watch: [visualizer.watch] });
  return { visualizer, model, runtime, ...clientOf(visualizer) };
}

/** Speaks to the server as the page does. */
export function clientOf({ url }) {
  const at = (path) => Object.assign(new URL(url), { pathname: path });
  return {
    at,
    async command(body) {
      return (await fetch(at('/commands'), { method: 'POST', body: JSON.stringify(body) })).json();
    },
    /** Gives an object that is kept up to date. */
    async follow(id) {
      const seen = { steps: [], pending: [], updates: 0, closed: false };
      const parser = createParser({
        onEvent({ data }) {
          const { steps, pending = [], ...parts } = JSON.parse(data);
          if (steps) Object.assign(seen, { steps: [...seen.steps.slice(0, steps.from), ...steps.items], pending: [] });
          Object.assign(seen, parts, { pending: [...seen.pending, ...pending], updates: seen.updates + 1 });
        },
      });
      const { body } = await fetch(`${at('/events')}${id ? `&run=${id}` : ''}`);
      const sink = new WritableStream({ write: (text) => parser.feed(text) });
      body
        .pipeThrough(new TextDecoderStream())
        .pipeTo(sink)
        .then(
          () => Object.assign(seen, { closed: true }),
          () => {},
        );
      return seen;
    },
  };
}

export const patiently = { timeout: 20_000 };

export const phasesOf = ({ steps }) =>
  steps.filter(({ cause }) => !['flush', 'run.restored'].includes(cause)).map(({ phase }) => phase);
