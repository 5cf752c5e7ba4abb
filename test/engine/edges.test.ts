import { createRuntime, loopLogic, memoryStore, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { describe, expect, onTestFinished, test } from 'vitest';
import { createActor, toPromise } from 'xstate';
import { action, follow, loopWith, note, ping, play, start, tick } from './harness.js';

const ok = { answer: 'ok' };

test('a join that spawns again and again is stopped by the budget', async () => {
  let spawned = 0;
  const spawn = () => (++spawned < 20 ? op.Spawn({ loop: 'child', input: '' }) : op.Exit());
  const loop = loopWith({ children: [loopWith({ name: 'child' })], budget: { tokens: 1 }, init: spawn, join: spawn });
  expect((await play(loop, [ok])).result.reason).toBe('budget');
});

test("`asAction` passes on the parent's options that the child declares", async () => {
  const child = loopWith({
    name: 'child',
    options: v.object({ dir: v.string(), depth: v.optional(v.number(), 2) }),
    init: ({ options }) => op.Exit({ output: options }),
  });
  const loop = loopWith({
    options: v.object({ dir: v.string(), tone: v.string() }),
    actions: [child.asAction()],
    join: ({ children }) => op.Exit({ output: children[0].output }),
  });
  const run = { options: { dir: 'src', tone: 'dry' } };
  const { result } = await play(loop, [{ action: 'child', params: { input: 'Go.' } }], { run });
  expect(result.output).toEqual({ dir: 'src', depth: 2 });
});

test('a run that never waits still lets a timer cancel it', async () => {
  const model = {
    name: 'instant',
    async generate(_, onDelta) {
      onDelta({ type: 'text', text: '{"@action": "ping"}' });
      return { finish: 'stop' };
    },
  };
  const { run } = start(loopWith({ init: () => void setTimeout(run.cancel) }), [], { runtime: { model } });
  expect((await run.result).status).toBe('cancelled');
});

test.each([
  [{ without: ['note'] }, [{ without: ['ping'] }], ['directly_answer', 'finish', 'step']],
  [{ without: ['finish'] }, [{ only: ['finish'] }], ['finish']],
  [{}, [{ without: ['finish'] }, { only: ['finish'] }], ['finish']],
  [{ only: ['note', 'finish'] }, [{ without: ['note'] }], ['finish']],
  [{ only: ['note'] }, [{ without: ['note', 'step'] }], ['directly_answer', 'finish', 'ping']],
])("a handler's %j and then hooks' %j offer %j", async (handled, hooked, offered) => {
  const loop = loopWith({
    actions: [note, ping, action('step', () => op.Continue(handled))],
    postIteration: hooked.map((extras) => () => op.Continue(extras)),
  });
  const { model } = await play(loop, [{ action: 'step' }, { action: 'finish' }]);
  expect(model.requests[1].purpose.actions.toSorted()).toEqual(offered);
});

test("the result is the caller's to change, and the next run starts clean", async () => {
  const loop = loopWith({ vars: { facts: ['b', 'a'] }, init: () => op.Exit({ output: [2, 1] }) });
  const { result } = await play(loop, []);
  expect([result.vars.facts.sort(), result.output.sort()]).toEqual([
    ['a', 'b'],
    [1, 2],
  ]);
  expect((await play(loop, [])).result.vars.facts).toEqual(['b', 'a']);
});

test("loopLogic's last snapshot has the vars that finalize left", async () => {
  const loop = loopWith({ init: () => op.Exit(), finalize: () => op.Continue({ vars: { facts: ['last'] } }) });
  const actor = createActor(loopLogic(loop, {}), { input: '' }).start();
  await toPromise(actor);
  expect(actor.getSnapshot().context.vars).toEqual({ facts: ['last'] });
});

test('a cancel on hearing that an ended run is shown again changes nothing', async () => {
  let finalized = 0;
  const loop = loopWith({ finalize: () => void finalized++ });
  const { runtime, run } = await play(loop, [ok], { runtime: { store: memoryStore() } });
  const again = await runtime.resume(loop, run.id);
  again.events$.subscribe(({ type }) => type === 'run.start' && again.cancel());
  expect([(await again.result).status, finalized]).toEqual(['completed', 1]);
});

test('a cancel reaches the deepest child at once, even with a store to write to', async () => {
  let handled = false;
  const wipe = action('wipe', () => {
    handled = true;
    return op.Exit();
  });
  const over = (child, name) => loopWith({ name, children: [child], init: () => op.Spawn({ loop: child, input: '' }) });
  const loop = over(over(loopWith({ actions: [wipe] }), 'middle'), 'top');
  const { run } = start(loop, [{ action: 'wipe' }], { runtime: { store: memoryStore() } });
  run.events$.subscribe(({ type }) => type === 'action' && run.cancel());
  expect([(await run.result).status, handled]).toEqual(['cancelled', false]);
});

test("an inspector that cancels on seeing a hook's error doesn't skip finalize", async () => {
  let finalized = 0;
  const loop = loopWith({ init: () => Promise.reject(new Error('boom')), finalize: () => void finalized++ });
  const inspect = ({ type, event }) => type === '@xstate.event' && event.type === 'stage.crashed' && run.cancel();
  const { run } = start(loop, [], { runtime: { inspect } });
  expect([(await run.result).status, finalized]).toEqual(['cancelled', 1]);
});

test('events keep their order when a watcher causes one', async () => {
  const watch = ({ run }) => ({ event: ({ type }) => type === 'prompt' && run.steer('Hurry.') });
  const run = createRuntime({ model: scriptedModel([ok]), watch: [watch] }).run(loopWith(), '');
  const events = follow(run);
  await run.result;
  expect(events.map(({ seq }) => seq)).toEqual([...events.keys()]);
});

test('a watcher that steers at every prompt still lets the turn ask the model', async () => {
  const watch = ({ run }) => ({ event: ({ type }) => type === 'prompt' && run.steer('Hurry.') });
  const model = scriptedModel(() => ok);
  const run = createRuntime({ model, watch: [watch] }).run(loopWith({ maxIterations: 2 }), '');
  const events = follow(run);
  await run.result;
  expect(events.of('prompt').filter(({ iteration }) => iteration === 1)).toHaveLength(6);
  expect(model.prompts).toHaveLength(2);
});

describe('schemas and verifiers', () => {
  test('a transform may change its input in place', async () => {
    const sorted = v.pipe(
      v.any(),
      v.transform((list) => list.sort()),
    );
    const sort = action('sort', ({ params }) => op.Exit({ output: params.list }), {
      params: v.object({ list: sorted }),
    });
    const { result } = await play(loopWith({ actions: [sort] }), [{ action: 'sort', params: { list: [2, 1] } }]);
    expect(result.output).toEqual([1, 2]);
  });

  test('a forge call is tried again when a transform throws', async () => {
    const model = scriptedModel([], { forge: { read: [{ json: '{' }, { json: '[1]' }] } });
    const output = v.object({ json: v.pipe(v.string(), v.transform(JSON.parse)) });
    expect(await createRuntime({ model }).forge({ name: 'read', prompt: 'Read.', output })).toEqual({ json: [1] });
  });

  test('a verifier that returns an error refuses the call', async () => {
    const wipe = action('wipe', () => op.Fail('It ran.'), { verify: () => new Error('Not now.') });
    const { result, model } = await play(loopWith({ actions: [wipe] }), [{ action: 'wipe' }, ok]);
    expect(result.status).toBe('completed');
    expect(model.prompts[1]).toContain('Not now.');
  });
});

test('many forge calls at once cause no warning from Node', async () => {
  const warnings = [];
  const warn = (warning) => warnings.push(warning.name);
  process.on('warning', warn);
  onTestFinished(() => process.off('warning', warn));
  async function init({ forge }) {
    await Promise.all(Array.from({ length: 20 }, () => forge({ name: 'ask', prompt: '', output: v.object({}) })));
    return op.Exit();
  }
  const { result } = await play(loopWith({ init }), [], { script: { forge: { ask: () => ({}) } } });
  await tick();
  expect([result.status, warnings]).toEqual(['completed', []]);
});

test("a template has nunjucks' own functions", async () => {
  const { model } = await play(loopWith({ reactive: '{% for n in range(3) %}<{{ n }}>{% endfor %}' }), [ok]);
  expect(model.prompts[0]).toContain('<0><1><2>');
});

const { proxy: unreadable, revoke } = Proxy.revocable({}, {});
revoke();

test.each([
  [{ reactive: '{{ vars.nope }}' }, /"notes"'s reactive failed/],
  [{ instruction: async () => 'Hi.' }, /"notes"'s instruction must return a string/],
  [{ init: () => op.Spawn({ input: '' }) }, /child of "init" needs "loop"/],
  [{ init: () => op.Spawn({ loop: 'notes', input: '', var: {} }) }, /unknown option "var"/],
  [{ init: () => Promise.reject(unreadable) }, /has no message/],
])('a mistake in a loop is named: %#', async (config, message) => {
  const { result } = await play(loopWith(config), []);
  expect(result).toMatchObject({ reason: 'hook_error', error: { message: expect.stringMatching(message) } });
});
