// Children, approvals, cancels, steers and the app's events at random moments.
import fc from 'fast-check';
import { defineGuard, memoryStore, op, replay } from 'loopchart';
import { expect, test } from 'vitest';
import { loopWith } from '../engine/harness.js';
import { diary, done, refund, runtimeWith, shop, signIn } from './desk.js';

const scenario = fc.record({
  children: fc.integer({ min: 0, max: 3 }),
  concurrency: fc.integer({ min: 1, max: 3 }),
  approval: fc.boolean(),
  isGuarded: fc.boolean(),
  pauses: fc.array(fc.nat(12), { minLength: 1, maxLength: 5 }),
  meddling: fc.array(fc.tuple(fc.nat(90), fc.constantFrom('send', 'send', 'steer', 'cancel')), { maxLength: 4 }),
});

test("the thread's flow has taken each handler that began, and each event that was sent, exactly once", {
  tags: 'long',
}, async () => {
  const check = fc.asyncProperty(scenario, async ({ children, concurrency, approval, isGuarded, pauses, meddling }) => {
    let pausesTaken = 0;
    async function pause() {
      for (let left = pauses[pausesTaken++ % pauses.length] * 4; left > 0; left--) await undefined;
    }
    const guards = isGuarded ? [defineGuard({ name: 'slow', at: 'action', check: pause })] : [];
    const onRefund = () => pause().then(() => op.Continue());
    const { loop, paid } = shop({ flow: diary, guards, onRefund, refund: { approval, verify: pause } });
    const init = () => op.Spawn(Array(children).fill({ loop, input: 'Go.' }));
    const root = children ? loopWith({ children: [loop], concurrency, init, join: () => op.Exit() }) : loop;
    const store = memoryStore();
    const turns = async ({ purpose, runId }) =>
      (await pause()) ?? ((runId !== 'last' && [signIn, refund(), refund()][purpose.iteration - 1]) || done);
    const { say, runtime } = runtimeWith(turns, { store });
    const run = say(root, 'Hi.');
    const sent = [];
    run.events$.subscribe(({ type, seq, waitId }) => {
      if (type === 'wait')
        queueMicrotask(
          () => run.waits.some((wait) => wait.waitId === waitId) && run.respond(waitId, { approved: true }),
        );
      for (const [, what] of meddling.filter(([at]) => at === seq)) {
        if (what === 'send') sent.push(runtime.threads.send('t', loop, { type: `sent ${sent.length}` }));
        else run[what]('Steer.');
      }
    });
    const { status } = await run.result;
    await Promise.all(sent);
    const { seen } = (await say(loop, 'Last.', { id: 'last' }).result).flow.context;
    // A cancel may come between the start of a handler's stage and its first line, and then its outcome is unknown too.
    const uncounted = paid.length - seen.filter((type) => type === 'action.refund').length;
    expect(status === 'cancelled' ? [0, -1] : [0]).toContain(uncounted);
    expect(seen.filter((type) => type.startsWith('sent'))).toEqual(sent.map((_, index) => `sent ${index}`));
    expect(seen.filter((text) => text === 'Hi.').length).toBeLessThan(2);
    expect((await replay(root, await store.read(run.id))).difference).toBeUndefined();
  });
  await fc.assert(check, { numRuns: 80, seed: 7 });
});
