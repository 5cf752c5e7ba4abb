import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { check, checkThread } from './check.mjs';
import { ITEMS } from './workload.mjs';

/** In a process of its own, where `loopchart` is the built package. */
const crash = (...args) =>
  new Promise((resolve, reject) =>
    execFile(process.execPath, [fileURLToPath(new URL('run.mjs', import.meta.url)), ...args], (error, stdout) =>
      stdout ? resolve(JSON.parse(stdout)) : reject(error),
    ),
  );

test('30 kills lose no step or thread entry, and repeat no side effect', { tags: 'long' }, async () => {
  const { faults, kills, states } = await crash('30');
  expect(faults).toEqual([]);
  expect(kills).toBe(30);
  expect(Object.keys(states).length).toBeGreaterThanOrEqual(7);
  expect(Object.keys(states).join()).toContain(' at_');
  expect(new Set(Object.keys(states).map((state) => state.split(' ')[0]))).toEqual(new Set(['parent', 'child']));
});

test('a store that commits late is caught', { tags: 'long' }, async () => {
  const { faults } = await crash('6', '20260101', 'lazy');
  expect(faults.join()).toContain('was committed, and is gone');
});

const granted = ['root', 'root.1', 'root.2', 'root.3'].map((runId) => ({
  runId,
  cause: 'approval.granted',
  delta: [['set', ['step'], 50]],
  events: [],
}));
const answered = [{ runId: 'root', phase: 'approval', delta: [['set', ['step'], 49]], events: [] }, ...granted];
const effects = ITEMS.map((item, step) => ({ kind: 'once', item, stepId: `root:${step}` }));
const result = (done = ITEMS) => ({ kind: 'result', result: { status: 'completed', vars: { done } } });
const sound = { diary: [...effects, result()], steps: granted };

test.each([
  ['nothing', [sound], /^$/],
  ['a side effect twice', [{ ...sound, diary: [effects[0], ...sound.diary] }], /happened again/],
  ['a side effect left out', [{ ...sound, diary: sound.diary.slice(1) }], /never happened/],
  [
    'a finished hook run again',
    [sound, { diary: [{ kind: 'hook', stepId: 'root:49' }], steps: granted }],
    /had finished/,
  ],
  [
    'a wait asked again',
    [
      { ...sound, steps: answered },
      { diary: [{ kind: 'asked', stepId: 'root:48' }], steps: answered },
    ],
    /had finished/,
  ],
  ['a step that changed', [sound, { diary: [], steps: granted.toReversed() }], /steps changed/],
  ['an approval used twice', [{ ...sound, steps: [...granted, granted[0]] }], /approvals/],
  ['lost vars', [{ ...sound, diary: [...effects, result(ITEMS.slice(1))] }], /result/],
])('the checks find %s', (_, lives, fault) => {
  expect(check(lives).join()).toMatch(fault);
});

const message = { kind: 'message', runId: 'root' };
const begun = { steps: [{ runId: 'root', phase: 'start', events: [] }], entries: [message] };
const handled = { runId: 'root', events: [{ type: 'action', params: { item: 'a' } }, { type: 'op' }] };

test.each([
  ['nothing', [begun], /^$/],
  ['a message twice', [{ ...begun, entries: [message, message] }], /2 messages/],
  ['an entry that is gone', [begun, { steps: [], entries: [] }], /entries changed/],
  [
    'an ending that is missing',
    [{ ...begun, steps: [{ runId: 'root', phase: 'completed', events: [] }] }],
    /0 endings/,
  ],
  ['an action that is missing', [{ ...begun, steps: [handled] }], /0 finished actions/],
])("the thread's checks find %s", (_, lives, fault) => {
  expect(checkThread(lives).join()).toMatch(fault);
});
