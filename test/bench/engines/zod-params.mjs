import { z } from 'zod';

export const zodParams = Object.entries({
  add: z.object({ a: z.number(), b: z.number() }),
  save: z.object({ text: z.string() }),
});
