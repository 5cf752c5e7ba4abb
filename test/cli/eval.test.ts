import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { expectOneLineError, project, serve } from './harness.js';

const EVAL = `import shop from './shop.mjs';
export default {
  loop: shop,
  cases: [{ name: 'greeting', input: 'Hi', expected: 'Hello.' }],
  variants: { plain: {}, terse: { loop: shop.with({ instruction: 'Be terse.' }) } },
  scorers: { exact: ({ result, expected }) => result.answer === expected, ended: () => true },
};`;

function evalProject() {
  const made = project();
  writeFileSync(join(made.dir, 'shop.eval.mjs'), EVAL);
  return made;
}

it('prints variants by scorer, with progress, records the runs, and exits with 1 below --min', async () => {
  const server = await serve(({ messages }) => ({ answer: messages[0].content.includes('terse') ? 'Hi.' : 'Hello.' }));
  const { cli, runs } = evalProject();
  const { code, stdout, stderr } = await cli(['eval', 'shop.eval.mjs', '--min', '0.5', ...server.flags]);
  expect(stdout).toMatch(/^variant +exact +ended .*\nplain +1\.00 +1\.00 .*\nterse +0\.00 +1\.00 /);
  expect(stderr).toMatch(/1\/2 plain · greeting.*2\/2.*terse: exact is 0\.00, below 0\.5/s);
  expect(code).toBe(1);
  expect(await runs()).toHaveLength(2);
  expect((await cli(['eval', 'shop.eval.mjs', '--min', 'ended=1', '--no-store', ...server.flags])).code).toBe(0);
});

it('takes saved cases, with their files', async () => {
  const server = await serve(() => ({ action: 'read' }));
  const { cli, dir } = evalProject();
  writeFileSync(join(dir, 'a.txt'), 'text');
  const saved = { name: 'saved', input: 'Read it.', expected: 'a.txt: text', attachments: ['a.txt'] };
  writeFileSync(join(dir, 'saved.case.json'), `\ufeff${JSON.stringify(saved)}`);
  const { stdout } = await cli(['eval', 'shop.eval.mjs', '--cases', 'saved.case.json', '--json', ...server.flags]);
  expect(JSON.parse(stdout).rows[1]).toMatchObject({ case: 'saved', scores: { exact: 1 } });
});

it('refuses a module with no eval, and a floor for no scorer', async () => {
  const { cli } = evalProject();
  expectOneLineError(await cli(['eval', 'shop.mjs']), 'exports no eval');
  expectOneLineError(await cli(['eval', 'shop.eval.mjs', '--min', 'exakt=1']), 'which is no scorer');
});
