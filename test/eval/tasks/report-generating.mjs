// The report needs two sections, and a figure from each of two files.
import { reportGenerating } from 'loopchart/loops';
import { folderWith } from '../folder.mjs';

export const loop = reportGenerating.with({ maxIterations: 8, maxAttempts: 3 });

const dir = folderWith({
  'sales.txt': 'In March we sold 412 bicycles.\n',
  'support.txt': 'In March, support closed 87 tickets.\n',
});

export const cases = [
  {
    input: 'Write a short report on March, with one section on sales and one on support.',
    options: { dir },
    passes: ({ vars: { sections } }) =>
      sections.length >= 2 && ['412', '87'].every((figure) => sections.some(({ body }) => body.includes(figure))),
  },
];
