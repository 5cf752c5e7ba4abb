// The answer takes two tool calls, and the second needs the first one's result.
import { defineLoop, defineTool } from 'loopchart';
import * as v from 'valibot';

const orders = [
  ['Where is my order A17?', 'A17', 'P-204', 'Lisbon'],
  ['Where is my order B52?', 'B52', 'P-961', 'Tallinn'],
  ['Hello, I placed order C8 last week and it has not come. Can you check?', 'C8', 'P-113', 'Porto'],
  ['Track order D340, please.', 'D340', 'P-587', 'Krakow'],
  ['Which city has order E61 reached?', 'E61', 'P-730', 'Ghent'],
  ['My order number is F29. Where is it now?', 'F29', 'P-048', 'Turin'],
  ['any news on order G75', 'G75', 'P-392', 'Malmo'],
  ['I am waiting for a lamp, order H14. How far has it got?', 'H14', 'P-815', 'Leeds'],
  ['Order J903: current location?', 'J903', 'P-626', 'Graz'],
  ['Could you tell me where the parcel for order K46 is?', 'K46', 'P-479', 'Lyon'],
];
const parcels = new Map(orders.map(([, order, parcel]) => [order, parcel]));
const cities = new Map(orders.map(([, , parcel, city]) => [parcel, city]));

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

export const cases = orders.map(([input, , , city]) => ({
  input,
  passes: ({ answer = '' }) => answer.includes(city),
}));
