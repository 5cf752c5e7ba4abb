import { readFileSync } from 'node:fs';
import { createRuntime } from 'loopchart';
import { expect } from 'vitest';
import { attend, bureau, bureauModel } from '../fixtures/store/bureau.mjs';

/** Leaves a new store as the release that wrote the tape left it after each step, and goes on from there. */
export async function expectEveryStateToGoOn(version, openStore) {
  const tape = readFileSync(new URL(`../fixtures/store/${version}.tape`, import.meta.url), 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  const ending = tape.flatMap(([, step]) => step.events).findLast(({ type }) => type === 'result');
  const { status, reason, answer, vars, iterations } = ending;
  expect(vars.facts).toEqual(['open', 'seen', 'read', 'paid', 'read', 'more', 'last']);
  for (let count = 1; count <= tape.length; count++) {
    const store = await openStore();
    for (const entry of tape.slice(0, count)) await store.append(...entry);
    const runtime = createRuntime({ model: bureauModel(), store });
    const where = `after step ${count}, in ${tape[count - 1][1].phase}`;
    expect(await attend(await runtime.resume(bureau, 'r')), where).toMatchObject({
      status,
      reason,
      answer,
      vars,
      iterations,
    });
    expect((await runtime.threads.read('t')).messages.at(-1).text, where).toBe(answer);
    await store.close?.();
  }
}
