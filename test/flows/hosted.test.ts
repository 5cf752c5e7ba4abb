import { loopLogic } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { expect, test } from 'vitest';
import { createActor, toPromise } from 'xstate';
import { loopWith } from '../engine/harness.js';
import { done, refund, shop } from './desk.js';

async function sendSignIn(loop, turns) {
  const actor = createActor(loopLogic(loop, { model: scriptedModel(turns) }), { input: 'Go.' });
  const refusals = [];
  actor.on('send.refused', ({ message }) => refusals.push(message));
  actor.start().send({ type: 'send', event: { type: 'signedIn' } });
  return { result: await toPromise(actor), refusals };
}

test("a host machine's event reaches the flow", async () => {
  const { loop, paid } = shop();
  const { result, refusals } = await sendSignIn(loop, [refund(), done]);
  expect([result.flow.value, paid, refusals]).toEqual(['refunded', [500], []]);
});

test('and is refused by a loop that has none', async () => {
  expect((await sendSignIn(loopWith(), [done])).refusals).toEqual([expect.stringContaining('flow')]);
});
