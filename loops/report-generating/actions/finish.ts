import { op } from 'loopchart';
import { emptyReportProblem } from '../sections.js';
import { defineAction } from '../setup.js';

export const finishAction = defineAction({
  name: 'finish',
  description: 'End once every section is written, and have the summary written for you.',
  idempotent: true,
  verify: ({ vars }) => emptyReportProblem(vars.sections),
  handle: () => op.Exit(),
});
