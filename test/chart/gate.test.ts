// A call that has waited is checked again before its handler starts.
import { createRuntime, defineGuard, memoryStore, op, replay } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { action, gate, loopWith, never, start } from '../engine/harness.js';
import { taped } from '../store/stores.js';

const done = { answer: 'Done.' };
const call = (name, id) => ({ action: name, params: { id } });

/** A shop whose customer can be signed out, as `verify` or as a guard sees it. */
function shop(by, config) {
  const world = { signedIn: true, ran: [], counts: [] };
  const verify = () => (by === 'verify' && !world.signedIn ? 'Signed out.' : undefined);
  const handle = ({ params }) => {
    world.ran.push(params.id);
    return op.Continue({ feedback: `Did ${params.id}.` });
  };
  const params = v.object({ id: v.string() });
  const session = defineGuard({
    name: 'session',
    at: 'action',
    state: 0,
    check({ state, setState, params }) {
      world.counts.push(`${params.id}:${state}`);
      setState(state + 1);
      return by === 'a guard' && params.id && !world.signedIn ? op.Continue({ feedback: 'Signed out.' }) : undefined;
    },
  });
  const actions = [
    action('pay', handle, { params, verify, approval: true }),
    action('book', handle, { params, verify }),
    action('read', handle, { params, verify, idempotent: true }),
    action('look', handle, { params, verify, parallel: true }),
    action('send', handle, { params, verify, parallel: true, approval: true }),
  ];
  return { world, loop: loopWith({ actions, guards: [session], ...config }) };
}

const approve = async (run) => run.respond((await run.settled).waits[0].waitId, { approved: true });

describe.each(['verify', 'a guard'])('with %s', (by) => {
  test('an approval that comes after a sign-out pays nothing, and the model is told', async () => {
    const { world, loop } = shop(by);
    const store = memoryStore();
    const { run } = start(loop, [call('pay', 'a')], { runtime: { store }, run: { thread: 't' } });
    const [{ waitId }] = (await run.settled).waits;
    world.signedIn = false;
    const model = scriptedModel([done]);
    const runtime = createRuntime({ model, store });
    await (await runtime.respond(loop, run.id, waitId, { approved: true })).result;
    expect([world.ran, model.prompts[0]]).toEqual([[], expect.stringContaining('Signed out.')]);
    expect((await runtime.threads.read('t')).messages[1].actions).toMatchObject([{ name: 'pay', status: 'skipped' }]);
    world.signedIn = true;
    expect((await replay(loop, store.read(run.id))).text).toContain('replays the same');
  });

  test('calls that waited beside an approval are checked again too', async () => {
    const { world, loop } = shop(by);
    const { run, model } = start(loop, [[call('look', 'a'), call('send', 'b'), call('look', 'c')], done]);
    const [{ waitId }] = (await run.settled).waits;
    world.signedIn = false;
    await run.respond(waitId, { approved: false });
    await run.result;
    expect([world.ran, model.prompts[1].match(/Signed out/g).length]).toEqual([[], 2]);
  });

  test('a call that a restart came before is checked again, wherever the run stood', async () => {
    const { world, loop } = shop(by, { concurrency: 1 });
    const { store, cutAfter } = taped();
    await start(loop, [[call('look', 'a'), call('look', 'b')], call('book', 'c'), done], {
      runtime: { store },
      run: { id: 'r' },
    }).run.result;
    world.signedIn = false;
    let checks = 0;
    for (const isWhere of [({ phase }) => phase === 'parallel', ({ phase }) => phase === 'session' && ++checks === 3]) {
      world.ran = [];
      const model = scriptedModel([done]);
      await (await createRuntime({ model, store: cutAfter(isWhere) }).resume(loop, 'r')).result;
      expect([world.ran, model.prompts[0]]).toEqual([[], expect.stringContaining('Signed out.')]);
    }
  });

  test.each([[call('book', 'a')], [[call('look', 'a'), call('look', 'b')]]])(
    'a call that a drain came before is checked again (%#)',
    async (turn) => {
      const { world, loop } = shop(by);
      const store = memoryStore();
      const drained = gate();
      const checkpoint = ({ phase }) => void (['handle', 'parallel'].includes(phase) && drained.open(runtime.drain()));
      const { runtime } = start(loop, [turn], {
        runtime: { store, watch: [() => ({ checkpoint })] },
        run: { id: 'r' },
      });
      await drained.opened;
      world.signedIn = false;
      const model = scriptedModel([done]);
      await (await createRuntime({ model, store }).resume(loop, 'r')).result;
      expect([world.ran, model.prompts[0]]).toEqual([[], expect.stringContaining('Signed out.')]);
    },
  );

  test('an idempotent handler that was cut off runs again with no gate', async () => {
    const { world, loop } = shop(by);
    const { store, cutAfter } = taped();
    await start(loop, [call('read', 'a'), done], { runtime: { store }, run: { id: 'r' } }).run.result;
    world.signedIn = false;
    const cut = cutAfter(({ phase }) => phase === 'handle');
    await (await createRuntime({ model: scriptedModel([done]), store: cut }).resume(loop, 'r')).result;
    expect(world.ran).toEqual(['a', 'a']);
  });
});

test('a guard gets the state that it had before the call, so it counts the call once', async () => {
  const { world, loop } = shop('verify');
  const store = memoryStore();
  const turns = [
    call('pay', 'a'),
    [call('look', 'b'), call('send', 'c'), call('look', 'd')],
    call('book', 'e'),
    { action: 'finish' },
  ];
  const { run } = start(loop, turns, { runtime: { store } });
  await approve(run);
  await approve(run);
  await run.result;
  expect(world.counts.slice(0, 9)).toEqual(['a:0', 'a:0', 'b:1', 'c:2', 'd:3', 'b:1', 'c:2', 'd:3', 'e:4']);
  expect(world.ran).toEqual([...'abcde']);
  expect((await replay(loop, store.read(run.id))).text).toContain('replays the same');
});

test('a guard that five crashes have cut off at the gate is not asked again', async () => {
  let checks = 0;
  const guards = [defineGuard({ name: 'hang', at: 'action', check: () => (++checks > 1 ? never() : undefined) })];
  const loop = loopWith({ actions: [action('pay', () => op.Exit(), { approval: true })], guards });
  const store = memoryStore();
  let { run } = start(loop, [{ action: 'pay' }], { runtime: { store } });
  await approve(run);
  for (let crashes = 1; crashes <= 5; crashes++) {
    await expect.poll(() => checks).toBe(crashes + 1);
    run.detach();
    await run.result;
    run = await createRuntime({ model: scriptedModel([]), store }).resume(loop, run.id);
  }
  expect([(await run.result).reason, checks]).toEqual(['hook_error', 6]);
});

test.each([
  ['at once', v.object({ sum: v.number() })],
  ['as JSON Schema', { type: 'object', properties: { sum: { type: 'number' } }, required: ['sum'] }],
])("a response whose output doesn't fit is refused %s, and the wait stays open", async (_, output) => {
  const loop = loopWith({ output, actions: [action('ask', () => op.Wait({ question: 'How much?' }))] });
  const store = memoryStore();
  const { run } = start(loop, [{ action: 'ask' }], { runtime: { store } });
  const [{ waitId }] = (await run.settled).waits;
  const wrong = op.Exit({ output: { sum: 'much' } });
  expect(() => run.respond(waitId, wrong)).toThrow(/stays open.*sum/);
  await expect(createRuntime({ store }).respond(loop, run.id, waitId, wrong)).rejects.toThrow(/stays open.*sum/);
  await run.respond(waitId, op.Exit({ output: { sum: 3 } }));
  expect((await run.result).output).toEqual({ sum: 3 });
});
