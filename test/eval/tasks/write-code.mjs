// The check wants a setting that the request doesn't name, so the model must read the check, or revise.
// It only parses the file. Nothing that the model wrote is run, which is why this task needs no approval.
import { writeCode } from 'loopchart/loops';
import { folderWith } from '../folder.mjs';

const actions = writeCode.config.actions.map((action) => action.with({ approval: false }));

export const loop = writeCode.with({ actions, maxIterations: 7, maxAttempts: 3 });

const check = `const config = JSON.parse(require('node:fs').readFileSync('config.json', 'utf8'));
const wrong = Object.entries({ port: 8080, workers: 4 }).filter(([key, value]) => config[key] !== value);
for (const [key, value] of wrong) console.error('"' + key + '" must be ' + value);
process.exitCode = wrong.length;
`;

export const cases = [
  {
    input: 'Write a JSON config for a server on port 8080.',
    // Each run needs a folder that doesn't have the file yet.
    get options() {
      return { dir: folderWith({ 'check.cjs': check }), out: 'config.json', check: 'node check.cjs' };
    },
    passes: ({ vars }) => vars.passed,
  },
];
