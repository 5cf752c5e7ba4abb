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
  ['At 45, Priya Nair still cycles to her office in Pune every day.', 'Priya Nair', 45, 'Pune'],
  ['Name: Lars Holm. Home: Bergen. Age: 39.', 'Lars Holm', 39, 'Bergen'],
  ['The prize went to a 19-year-old from Quito, Elena Vargas.', 'Elena Vargas', 19, 'Quito'],
  ['"I am 72 and I will never leave Cairo," said Omar Farouk.', 'Omar Farouk', 72, 'Cairo'],
  ['Grace Kim, 23, rents flat 14 in a tower in Toronto.', 'Grace Kim', 23, 'Toronto'],
  ['Naples has a new baker. He is 60, and his name is Paolo Conti.', 'Paolo Conti', 60, 'Naples'],
].map(([input, name, age, city]) => ({
  input,
  passes: ({ output }) => output?.name === name && output.age === age && output.city === city,
}));
