import { createRuntime, defineGuard, defineLoop, memoryStore, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { expect, it } from 'vitest';
import { started } from './client.js';

const CARD = '4111 2222 3333 4444';
const redact = (text) => text.replace(/\d{4}(?: \d{4}){3}|\w+@example\.com/g, '[private]');
const options = v.object({ contact: v.optional(v.string()) });
const billing = defineLoop({ name: 'billing', instruction: 'Help.', redact, options });
const front = defineLoop({ name: 'front', instruction: 'Help.' });
const answers = [`Noted ${CARD}.`, 'Noted.', 'I wrote to bob@example.com.'].map((answer) => ({ answer }));

async function talk(runtime) {
  await runtime.run(front, `My card is ${CARD}.`, { thread: 't' }).result;
  await runtime.run(billing, 'I am ann@example.com, and my password is hunter2.', { thread: 't' }).result;
  return (await runtime.run(billing, 'Pay.', { thread: 't', options: { contact: 'eve@example.com' } }).result).runId;
}

async function caseOf(at, id) {
  const { given, answered } = await (await fetch(`${at('/case')}&q=${id}`)).json();
  return { ...given, answered };
}
const plain = (text) => text.replace(/\[(?:private|hidden-\d+)\]/g, '_');

it("saves a case in which everything has passed the loop's redact, whichever loop took it", async () => {
  const { runtime, at } = await started(answers, { store: memoryStore() });
  const saved = await caseOf(at, await talk(runtime));
  expect(saved).toMatchObject({ input: 'Pay.', answered: 'I wrote to [private].', options: { contact: '[private]' } });
  expect(saved.history.map(({ text }) => plain(text))).toEqual([
    'My card is _.',
    'Noted _.',
    'I am _, and my password is _.',
    'Noted.',
  ]);
});

it("leaves out what other loops took, and says so, if it doesn't have the loop", async () => {
  const store = memoryStore();
  const id = await talk(createRuntime({ model: scriptedModel(answers), store }));
  const saved = await caseOf((await started([], { store })).at, id);
  expect(saved.history.map(({ text }) => plain(text))).toEqual(['I am _, and my password is _.', 'Noted.']);
  expect(saved.name).toContain('without the earlier messages that other loops took');
});

it('leaves out a message that an input guard refused', async () => {
  const { runtime, at } = await started([{ answer: 'Hello.' }], { store: memoryStore() });
  const guard = defineGuard({ name: 'closed', at: 'input', check: () => op.Exit({ answer: 'No.' }) });
  await runtime.run(front.with({ guards: [guard] }), 'Tell me a secret.', { thread: 't' }).result;
  const { runId } = await runtime.run(front, 'Hi.', { thread: 't' }).result;
  expect(await caseOf(at, runId)).toEqual({ name: `front-${runId}`, input: 'Hi.', answered: 'Hello.' });
});
