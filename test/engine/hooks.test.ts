import { mkdtempSync, readdirSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { ANSWER_NODE, defineAction, defineLoop, ModelError, op, render } from 'loopchart';
import * as v from 'valibot';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { action, gate, loopWith, never, next, note, noting, play, shown, start } from './harness.js';

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

const throwing = (message) => () => {
  throw new Error(message);
};

describe('init', () => {
  test('can exit with no model call', async () => {
    const { result, model, events } = await play(loopWith({ init: () => op.Exit({ answer: 'Nothing to do.' }) }), []);
    expect(result).toMatchObject({ status: 'completed', answer: 'Nothing to do.', iterations: 0 });
    expect(model.requests).toEqual([]);
    expect(shown(events, ANSWER_NODE)).toEqual(['Nothing to do.']);
  });

  test('runs before the instruction is rendered, and its feedback reaches the first turn', async () => {
    const loop = loopWith({
      instruction: 'Known: {{ vars.facts }}',
      init: () => op.Continue({ vars: { facts: ['seed'] }, feedback: 'A digest.' }),
    });
    const { model } = await play(loop, [noting('later'), { answer: 'ok' }]);
    expect(model.prompts[0]).toContain('A digest.');
    expect(model.requests[1].messages[0].content).toContain('Known: ["seed"]');
  });

  test.each([
    [{ explain_failure: { explanation: 'Give a file.' } }, 'Give a file.'],
    [{}, 'no file'],
  ])('a failure is explained by a forge call, else by its message', async (forge, answer) => {
    const { result } = await play(loopWith({ init: () => op.Fail('no file') }), [], { script: { forge } });
    expect(result).toMatchObject({ status: 'failed', reason: 'fail', answer, error: { message: 'no file' } });
  });

  test('is given checked options, deps and attachments; deps never leave it', async () => {
    const init = async ({ options, deps, attachments }) =>
      op.Continue({ feedback: [options.limit, deps.key.length, await new Response(attachments[0].open()).text()] });
    const loop = loopWith({ options: v.object({ limit: v.optional(v.number(), 7) }), init });
    const attachments = [{ name: 'a.txt', open: () => new Blob(['bytes']).stream() }];
    const { model, events, run } = await play(loop, [{ answer: 'ok' }], {
      run: { deps: { key: 'secret' }, attachments },
    });
    expect(model.prompts[0]).toContain('[7,6,"bytes"]');
    expect(JSON.stringify([model.prompts, events, run.actor.getPersistedSnapshot()])).not.toContain('secret');
  });

  test.each([
    [{ options: { limit: 'x' } }, /limit/],
    [{ options: { limt: 1 } }, /no option "limt"/],
    [{ vars: { facts: new Set() } }, /vars.facts is a Set/],
  ])('a run with %o fails with the cause, through finalize', async (run, message) => {
    const [init, finalize] = [vi.fn(), vi.fn()];
    const { result } = await play(
      loopWith({ options: v.object({ limit: v.optional(v.number()) }), init, finalize }),
      [],
      { run },
    );
    expect(result).toMatchObject({ status: 'failed', error: { message: expect.stringMatching(message) } });
    expect([init.mock.calls.length, finalize.mock.calls.length]).toEqual([0, 1]);
  });
});

describe('postIteration', () => {
  test('hooks run in order after every action, the last included, and never undo an exit', async () => {
    const seen = [];
    const postIteration = [
      ({ vars, last }) => op.Continue({ vars: { log: [...vars.log, last.name] } }),
      ({ vars, last, outcome }) => void seen.push([vars.log.length, last.feedback, outcome?.answer]),
    ];
    const { result } = await play(loopWith({ vars: { facts: [], log: [] }, postIteration }), [
      noting('a'),
      { answer: 'ok' },
    ]);
    expect(result).toMatchObject({ status: 'completed', answer: 'ok', vars: { log: ['note', 'directly_answer'] } });
    expect(seen).toEqual([
      [1, 'Recorded a.', undefined],
      [2, undefined, 'ok'],
    ]);
  });

  test('can end the loop, but cannot turn a failure into a success', async () => {
    const config = {
      actions: [note, action('quit', () => op.Fail('no good'))],
      postIteration: () => op.Exit({ answer: 'Enough.' }),
    };
    expect((await play(loopWith(config), [noting('a')])).result).toMatchObject({
      status: 'completed',
      answer: 'Enough.',
    });
    expect((await play(loopWith(config), [{ action: 'quit' }])).result).toMatchObject({
      status: 'failed',
      reason: 'fail',
    });
  });

  test('a handler sees the action before its own as `last`', async () => {
    const look = action('look', ({ last }) => op.Exit({ output: last }));
    const { result } = await play(loopWith({ actions: [note, look] }), [noting('a'), { action: 'look' }]);
    expect(result.output).toEqual({ name: 'note', params: { text: 'a' }, feedback: 'Recorded a.' });
  });
});

describe('finalize', () => {
  test.each([
    ['init', { init: throwing('bang') }],
    ['postIteration', { postIteration: throwing('bang') }],
    ['a template', { reactive: throwing('bang') }],
    ['an approval rule', { actions: [note.with({ approval: throwing('bang') })] }],
  ])('runs once when %s throws', async (_, config) => {
    const finalize = vi.fn();
    const { result } = await play(loopWith({ ...config, finalize }), [noting('a')]);
    expect(result).toMatchObject({ status: 'failed', reason: 'hook_error', error: { message: 'bang' } });
    expect(finalize).toHaveBeenCalledOnce();
  });

  test('when one throws, status and answer stand, the rest run, and `defer` sees the final outcome', async () => {
    let final;
    const keep = (outcome) => {
      final = outcome;
    };
    const finalize = [({ defer }) => defer(keep), throwing('bang'), () => op.Continue({ vars: { facts: ['saved'] } })];
    const { result } = await play(loopWith({ finalize }), [{ answer: 'ok' }]);
    expect(result).toMatchObject({
      status: 'completed',
      answer: 'ok',
      error: { message: 'bang' },
      vars: { facts: ['saved'] },
    });
    expect(final).toMatchObject({ answer: 'ok', error: { message: 'bang' } });
  });

  test('its answer forgives a limit, and never an outage', async () => {
    const loop = loopWith({ maxIterations: 1, finalize: () => op.Exit({ answer: 'Partial.' }) });
    const limited = (await play(loop, [noting('a')])).result;
    expect(limited).toMatchObject({ status: 'completed', reason: 'max_iterations', answer: 'Partial.' });
    expect(limited.error).toBeUndefined();
    expect((await play(loop, [new ModelError('fatal', 'down')])).result).toMatchObject({
      status: 'failed',
      reason: 'model_error',
      answer: 'Partial.',
    });
  });

  test.each([
    [{ summarize_run: { summary: 'Found one.' } }, 'Found one.'],
    [{}, 'found: the key'],
  ])('a run at its limit gets a summary, else a digest, that says it is incomplete', async (forge, part) => {
    const find = action('find', () => op.Continue({ timeline: { found: 'the key' } }));
    const { result } = await play(loopWith({ actions: [find], maxIterations: 2 }), () => ({ action: 'find' }), {
      script: { forge },
    });
    expect(result).toMatchObject({
      status: 'failed',
      reason: 'max_iterations',
      iterations: 2,
      answer: expect.stringContaining(part),
    });
    expect(result.answer).toContain('incomplete');
    expect(result.diagnostic).toBe(forge.summarize_run ? undefined : true);
  });

  test('its op.Fail gives an answer and forgives nothing', async () => {
    const loop = loopWith({ maxIterations: 1, finalize: () => op.Fail('not saved', { answer: 'Partial.' }) });
    expect((await play(loop, [noting('a')])).result).toMatchObject({
      status: 'failed',
      reason: 'max_iterations',
      answer: 'Partial.',
    });
    expect((await play(loop, [{ answer: 'ok' }])).result).toMatchObject({
      status: 'failed',
      reason: 'fail',
      error: { message: 'not saved' },
    });
  });

  test('a changed answer replaces the streamed one, and references tie to it', async () => {
    const finalize = ({ emit }) => {
      emit.reference({ title: 'source', content: 'text' });
      return op.Exit({ answer: 'Better.' });
    };
    const { events } = await play(loopWith({ finalize }), [{ answer: 'Draft.' }]);
    expect(shown(events, ANSWER_NODE)).toEqual(['Better.']);
    expect(events.of('reference')[0].streamId).toBe(events.of('stream.start').at(-1).streamId);
  });

  test('cannot hang a cancelled run', async () => {
    vi.useFakeTimers();
    const { run } = start(loopWith({ finalize: never }), [never]);
    run.cancel();
    await vi.advanceTimersByTimeAsync(10_000);
    expect(await run.result).toMatchObject({ status: 'cancelled', error: { name: 'TimeoutError' } });
  });
});

describe('cancelling', () => {
  test("aborts a handler's signal, ends its streams, and gives finalize a fresh one", async () => {
    const running = gate();
    const signals = [];
    async function* endless() {
      yield 'so far';
      running.open();
      await never();
    }
    const hang = action('hang', ({ signal, emit }) => signals.push(signal) && emit.stream('work', endless()));
    const finalize = ({ signal }) => signals.push(signal) && op.Exit({ answer: 'Saved.' });
    const { run, events } = start(loopWith({ actions: [hang], finalize }), [{ action: 'hang' }]);
    await running.opened;
    run.cancel();
    expect(await run.result).toMatchObject({ status: 'cancelled', reason: 'cancelled', answer: 'Saved.' });
    expect(signals.map((signal) => signal.aborted)).toEqual([true, false]);
    expect(events.of('stream.end')).toHaveLength(events.of('stream.start').length);
  });

  test('by a signal that is already aborted still passes finalize, and nothing else', async () => {
    const [init, finalize] = [vi.fn(), vi.fn()];
    const { result } = await play(loopWith({ init, finalize }), [], { run: { signal: AbortSignal.abort() } });
    expect([result.status, init.mock.calls.length, finalize.mock.calls.length]).toEqual(['cancelled', 0, 1]);
  });

  test('on seeing an action keeps its handler from running', async () => {
    const handle = vi.fn();
    const { run } = start(loopWith({ actions: [action('pay', handle)] }), [{ action: 'pay' }]);
    run.events$.subscribe(({ type }) => type === 'action' && run.cancel());
    expect((await run.result).status).toBe('cancelled');
    expect(handle).not.toHaveBeenCalled();
  });

  test('ends a back-off at once', async () => {
    const { run } = start(loopWith(), [new ModelError('transient', 'busy', { retryAfterMs: 200_000 })]);
    expect((await next(run, ({ type }) => type === 'retry')).delayMs).toBeGreaterThanOrEqual(200_000);
    run.cancel();
    expect((await run.result).status).toBe('cancelled');
  });
});

describe('observers', () => {
  test('an inspector sees actions and ops under their names, and cannot harm the run', async () => {
    vi.spyOn(console, 'error').mockImplementation(() => {});
    const types = [];
    const inspect = (event) => {
      if (event.type === '@xstate.event') types.push(event.event.type);
      throw new Error('a broken inspector');
    };
    const watch = [
      () => ({
        event: throwing('a broken watcher'),
        checkpoint: async () => throwing('again')(),
        around: throwing('and again'),
      }),
    ];
    const { result } = await play(loopWith(), [noting('a'), { answer: 'ok' }], { runtime: { inspect, watch } });
    expect(result.status).toBe('completed');
    expect(types.filter((type) => /^(op|action)\./.test(type))).toEqual([
      'action.note',
      'op.Continue',
      'action.directly_answer',
      'op.Exit',
    ]);
  });

  test('debug files hold each prompt, action and verdict, a folder a run', async () => {
    const debug = join(mkdtempSync(join(tmpdir(), 'loopchart-')), 'debug');
    const script = { forge: { verify_goal: { met: true } } };
    await play(loopWith({ verification: { every: 1 } }), [noting('``` a'), { answer: 'ok' }], {
      script,
      runtime: { debug },
      run: { id: '../up' },
    });
    const dir = join(debug, '__up');
    expect(readdirSync(dir)).toEqual([
      '001-action.md',
      '001-forge-verify_goal.md',
      '001-prompt.md',
      '001-verification.md',
      '002-action.md',
      '002-prompt.md',
      '002-result.md',
    ]);
    expect(readFileSync(join(dir, '001-prompt.md'), 'utf8')).toContain('the input');
    expect(readFileSync(join(dir, '001-action.md'), 'utf8')).toMatch(/````text\n.*``` a/);
  });

  test('artifacts stay in their folder, and none overwrites another', async () => {
    const artifacts = mkdtempSync(join(tmpdir(), 'loopchart-'));
    const init = async ({ emit }) => {
      for (const content of ['one', 'two']) await emit.artifact({ name: '../../report.md', content });
      return op.Exit();
    };
    const { events, run } = await play(loopWith({ init }), [], { runtime: { artifacts } });
    const paths = events.of('artifact').map(({ path }) => path);
    expect(paths.map((path) => [dirname(path), readFileSync(path, 'utf8')])).toEqual([
      [join(artifacts, run.id), 'one'],
      [join(artifacts, run.id), 'two'],
    ]);
  });
});

describe('a bad definition throws, and names the fix', () => {
  const handle = () => op.Exit();
  test.each([
    [() => loopWith({ actions: [note, note] }), /duplicate action, "note"/],
    [() => loopWith({ maxIteration: 3 }), /unknown option "maxIteration".*maxIterations/],
    [() => loopWith({ spin: { treshold: 2 } }), /unknown option "treshold"/],
    [() => loopWith({ maxIterations: 0 }), /"maxIterations" must be/],
    [() => loopWith({ instruction: '{% if x %}' }), /instruction is not a usable template/],
    [() => loopWith({ reactive: '{{ input | shout }}' }), /no filter named "shout"/],
    [() => loopWith({ vars: { when: new Date() } }), /vars.when is a Date/],
    [() => loopWith({ actions: [{ name: 'raw' }] }), /defineAction/],
    [() => defineLoop({ name: 'x' }), /needs "instruction"/],
    [() => defineAction({ name: 'two words', description: '', handle }), /"name" must be/],
    [() => action('a', handle, { params: v.string() }), /must describe an object/],
    [() => action('a', handle, { params: { text: v.string() } }), /v.object/],
    [() => action('a', handle, { stream: { body: 'node' } }), /"body", which is not a param/],
  ])('%#', (define, message) => expect(define).toThrow(message));

  test("a param's description survives a transformation", () => {
    const params = v.object({ text: v.pipe(v.string(), v.transform(Number), v.description('A number.')) });
    expect(action('a', handle, { params }).schema.properties.text).toEqual({
      type: 'string',
      description: 'A number.',
    });
  });

  test('a template refuses a name that it was not given, even in an `if`', () => {
    expect(() => render('{% if varz %}x{% endif %}', { vars: 1 })).toThrow(/"varz" is not defined/);
    expect(() => render('{{ vars.a }}\n and {{ vars.tody }}', { vars: { a: 1 } })).toThrow('"vars.tody" at line 2');
    expect(() => render('{{ vars.nope }}', { vars: {} })).toThrow(/undefined/);
    expect(render('{{ text }} {{ vars }}', { text: '<a> & {{ b }}', vars: { a: null } })).toBe(
      '<a> & {{ b }} {"a":null}',
    );
  });
});
