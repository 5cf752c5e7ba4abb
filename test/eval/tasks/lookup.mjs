// The answer takes two tool calls, and the second needs the first one's result.
import { defineLoop, defineTool } from 'loopchart';
import * as v from 'valibot';

const parcels = new Map([
  ['A17', 'P-204'],
  ['B52', 'P-961'],
]);
const cities = new Map([
  ['P-204', 'Lisbon'],
  ['P-961', 'Tallinn'],
]);

export const loop = defineLoop({
  name: 'lookup',
  instruction: "Find the order's parcel, then track that parcel, then tell the user which city it is in.",
  maxIterations: 5,
  maxAttempts: 2,
  actions: [
    defineTool({
      name: 'find_order',
      description: "Get an order's parcel number.",
      params: v.object({ order: v.string() }),
      execute: ({ order }) => (parcels.has(order) ? { parcel: parcels.get(order) } : 'No such order.'),
    }),
    defineTool({
      name: 'track_parcel',
      description: 'Get the city that a parcel is in.',
      params: v.object({ parcel: v.string() }),
      execute: ({ parcel }) => (cities.has(parcel) ? { city: cities.get(parcel) } : 'No such parcel.'),
    }),
  ],
});

export const cases = [...parcels].map(([order, parcel]) => ({
  input: `Where is my order ${order}?`,
  passes: ({ answer = '' }) => answer.includes(cities.get(parcel)),
}));
