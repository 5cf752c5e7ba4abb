import { op } from 'loopchart';
import { describe, expect, test } from 'vitest';
import { action, loopWith, never, play, shown, tick } from './harness.js';

const ok = { answer: 'ok' };

describe.each(['init', 'finalize'])('what `%s` emits and does not await', (hook) => {
  function emitting(send, runtime) {
    function emitAndExit({ emit }) {
      send(emit);
      return op.Exit();
    }
    return play(loopWith({ init: () => op.Exit(), [hook]: emitAndExit }), [], { runtime });
  }
  const report = (emit) => emit.artifact({ name: 'report.md', content: 'text' });

  test('is saved before the result', async () => {
    const { events } = await emitting(report, { artifacts: () => tick().then(() => '/saved') });
    expect(events.of('artifact')).toMatchObject([{ path: '/saved' }]);
  });

  test('is a warning when it fails', async () => {
    const { result, events } = await emitting(report, { artifacts: () => Promise.reject(new Error('disk full')) });
    expect(result.status).toBe('completed');
    expect(events.of('warning')).toMatchObject([{ message: expect.stringMatching(/report\.md.*disk full/) }]);
  });

  test('is streamed to its end', async () => {
    async function* slowly() {
      for (const chunk of 'abc') yield await tick().then(() => chunk);
    }
    expect(shown((await emitting((emit) => emit.stream('node', slowly()))).events, 'node')).toEqual(['abc']);
  });
});

test('a hook can warn', async () => {
  const { events } = await play(loopWith({ init: ({ emit }) => emit.warning('No plan.') }), [ok]);
  expect(events.of('warning')).toMatchObject([{ message: 'No plan.' }]);
});

test("a job's endless stream doesn't hold up its wait, and stops at the wait's deadline", async () => {
  let streaming;
  async function* endless() {
    for (;;) yield await tick().then(() => '.');
  }
  const job = action('job', ({ emit }) => {
    streaming = emit.stream('progress', endless());
    return op.Wait({ job: 'build', timeoutMs: 10 });
  });
  expect((await play(loopWith({ actions: [job] }), [{ action: 'job' }, ok])).result.status).toBe('completed');
  await expect(streaming).resolves.toEqual(expect.any(String));
});

test('a timeout ends a handler that hangs on saving an artifact', async () => {
  const save = action('save', ({ emit }) => emit.artifact({ name: 'a', content: '' }), { timeoutMs: 5 });
  const { result } = await play(loopWith({ actions: [save] }), [{ action: 'save' }, ok], {
    runtime: { artifacts: never },
  });
  expect(result.status).toBe('completed');
});
