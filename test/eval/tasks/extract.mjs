// One forge call pulls three fields out of a sentence.
import { defineLoop, op } from 'loopchart';
import * as v from 'valibot';

export const loop = defineLoop({
  name: 'extract',
  instruction: 'Extract the fields.',
  maxAttempts: 2,
  async init({ input, forge }) {
    const output = await forge({
      name: 'extract_person',
      prompt: "Extract the person's name, age and city from the text.",
      data: input,
      output: v.object({ name: v.string(), age: v.pipe(v.number(), v.integer()), city: v.string() }),
      timeline: false,
    }).catch((error) => error);
    // Exiting with no output misses the case, and spares the call that would explain a failure.
    return op.Exit(output instanceof Error ? { note: output.message } : { output });
  },
});

export const cases = [
  ['Maria Lopez is 34 years old and lives in Madrid.', 'Maria Lopez', 34, 'Madrid'],
  ['Our new pilot, Kenji Sato (51), flies out of his home town, Osaka.', 'Kenji Sato', 51, 'Osaka'],
  ['From Lagos comes Ada Obi, who turned 27 last week.', 'Ada Obi', 27, 'Lagos'],
  ['Tom Berg, aged 68, left Oslo in 1990 and has lived in Dublin since.', 'Tom Berg', 68, 'Dublin'],
].map(([input, name, age, city]) => ({
  input,
  passes: ({ output }) => output?.name === name && output.age === age && output.city === city,
}));
