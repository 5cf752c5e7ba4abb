import { defineTool } from 'loopchart';
import * as v from 'valibot';

export const protocols = ['text', 'tools', 'schema'];

export const weather = defineTool({
  name: 'get_weather',
  description: 'Gives the forecast for a city.',
  params: v.object({ city: v.string() }),
  execute: ({ city }) => `Sleet in ${city}.`,
});

export const fillers = (count) =>
  Array.from({ length: count }, (_, index) =>
    defineTool({
      name: `ledger_${index}`,
      description: `Reads the entries of ledger number ${index}, between two dates, with their totals.`,
      params: v.object({ from: v.string(), to: v.string() }),
      execute: () => 'no entries',
    }),
  );

export const skill = (name, extra = {}) => ({
  name,
  description: `How to write in the ${name} style.`,
  instructions: `RULES OF ${name}.`,
  ...extra,
});

export const searching = (query) => ({ action: 'search_capabilities', params: { query } });
export const loading = (name) => ({ action: 'load_capability', params: { name } });

/** All that a request sends, tools and schema included. */
export const sent = ({ messages, tools, schema }) => JSON.stringify([messages, tools, schema]);
