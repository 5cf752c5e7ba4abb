import { createRuntime, memoryStore, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { expect, test } from 'vitest';
import { action, loopWith } from '../engine/harness.js';

test("a resume checks the approver's params against today's schema, and not the model's", async () => {
  const payUpTo = (most, handle) => {
    const params = v.object({ cents: v.pipe(v.number(), v.maxValue(most)) });
    return loopWith({ actions: [action('pay', handle, { params, approval: true, editable: true, idempotent: true })] });
  };
  const model = scriptedModel([{ action: 'pay', params: { cents: 900 } }]);
  const store = memoryStore();
  let begin;
  const begun = new Promise((resolve) => {
    begin = resolve;
  });
  const run = createRuntime({ model, store }).run(
    payUpTo(1_000, () => new Promise(begin)),
    'Pay.',
  );
  await run.respond((await run.settled).waits[0].waitId, { approved: true, params: { cents: 100 } });
  await begun;
  run.detach();
  await run.result;

  const stricter = payUpTo(500, ({ params }) => op.Exit({ answer: `Paid ${params.cents}.` }));
  const resumed = await createRuntime({ model, store }).resume(stricter, run.id);
  expect((await resumed.result).answer).toBe('Paid 100.');
});
