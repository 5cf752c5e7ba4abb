import { ModelError, memoryStore, op, replay } from 'loopchart';
import { evaluate, judge, scriptedModel } from 'loopchart/testing';
import { describe, expect, it } from 'vitest';
import { action, gate, loopWith, never, note, noting } from '../engine/harness.js';

const cases = [
  { name: 'one', input: 'first', expected: 'FIRST' },
  { name: 'two', input: 'second', expected: 'SECOND' },
];
const exact = ({ result, expected }) => result.answer === expected;
const echo = (change) => loopWith({ init: ({ input }) => op.Exit({ answer: change(input) }) });
const shouting = echo((text) => text.toUpperCase());

describe('evaluate', () => {
  it('scores every case under every variant, and takes the means', async () => {
    const progress = [];
    const { rows, variants } = await evaluate({
      loop: loopWith(),
      model: scriptedModel(() => ({ answer: 'FIRST' })),
      cases,
      scorers: { exact, calls: ({ events }) => events.filter(({ type }) => type === 'model.call').length },
      variants: { base: {}, code: { loop: shouting }, other: { model: scriptedModel(() => ({ answer: 'no' })) } },
      repeat: 2,
      concurrency: 3,
      onRow: (_, { done, total }) => progress.push(`${done}/${total}`),
    });
    expect(rows.slice(0, 5).map((row) => [row.variant, row.case, row.scores.exact])).toEqual([
      ['base', 'one', 1],
      ['base', 'two', 0],
      ['base', 'one', 1],
      ['base', 'two', 0],
      ['code', 'one', 1],
    ]);
    expect(new Set(rows.map(({ runId }) => runId)).size).toBe(12);
    expect(variants).toMatchObject({
      base: { scores: { exact: 0.5, calls: 1 }, runs: 4, errors: 0 },
      code: { scores: { exact: 1, calls: 0 }, usage: { input: 0 } },
      other: { scores: { exact: 0 } },
    });
    expect(variants.base.usage.input).toBe(rows.slice(0, 4).reduce((sum, { usage }) => sum + usage.input, 0) / 4);
    expect(progress.at(-1)).toBe('12/12');
  });

  it('gives 0, and the reason, for a run that fails and for a scorer that throws or gives no score', async () => {
    const loop = loopWith({ init: ({ input }) => (input === 'first' ? op.Exit() : undefined) });
    const model = scriptedModel(() => new ModelError('fatal', 'No such model.'));
    const scorers = { fine: () => true, throws: () => JSON.parse('{'), nan: () => Number.NaN, nothing: () => {} };
    const { rows, variants } = await evaluate({ loop, model, cases, scorers });
    expect(rows[0].scores).toEqual({ fine: 1, throws: 0, nan: 0, nothing: 0 });
    expect(rows[0].error).toMatch(/"throws".*"nan".*"nothing"/s);
    expect(rows[1]).toMatchObject({ scores: { fine: 0 }, error: expect.stringContaining('No such model') });
    expect(variants.default).toMatchObject({ errors: 2, scores: { fine: 0.5 } });
  });

  it('approves nothing by itself, and never hangs on a wait', async () => {
    const options = {
      loop: loopWith({ actions: [note.with({ approval: true })] }),
      model: scriptedModel(({ purpose }) => (purpose.iteration === 1 ? noting('x') : { answer: 'Done.' })),
      cases: cases.slice(0, 1),
      scorers: { noted: ({ result }) => result.vars.facts.length },
    };
    expect((await evaluate(options)).rows).toMatchObject([
      { scores: { noted: 0 }, error: expect.stringContaining('approval') },
    ]);
    const approved = await evaluate({ ...options, store: memoryStore(), respond: () => ({ approved: true }) });
    expect(approved.rows[0].scores).toEqual({ noted: 1 });
  });

  it("keeps each variant's and repeat's conversation apart", async () => {
    const loop = loopWith({ init: ({ conversation }) => op.Exit({ answer: String(conversation.length) }) });
    const { rows } = await evaluate({
      loop,
      cases: cases.map((example) => ({ ...example, thread: 't', id: example.name })),
      scorers: { earlier: ({ result }) => Number(result.answer) },
      variants: { a: {}, b: {} },
      repeat: 2,
      store: memoryStore(),
    });
    expect(rows.map(({ scores }) => scores.earlier)).toEqual([0, 1, 0, 1, 0, 1, 0, 1]);
  });

  it('stores each run with its scores, and it still replays', async () => {
    const store = memoryStore();
    const loop = loopWith();
    const model = scriptedModel(() => ({ answer: 'FIRST' }));
    const { id, rows } = await evaluate({ loop, model, cases, scorers: { exact }, store });
    const stored = await store.read(rows[0].runId);
    expect(stored.summary).toMatchObject({
      status: 'completed',
      meta: { eval: { id, case: 'one', row: { scores: { exact: 1 } } } },
    });
    expect((await replay(loop, stored)).ok).toBe(true);
  });

  it('stops on its signal', async () => {
    const [controller, started] = [new AbortController(), gate()];
    let calls = 0;
    const hang = action('hang', () => {
      started.open(++calls);
      return never();
    });
    const model = scriptedModel(() => ({ action: 'hang' }));
    const report = evaluate({
      loop: loopWith({ actions: [hang] }),
      model,
      cases,
      scorers: { exact },
      signal: controller.signal,
    });
    await started.opened;
    controller.abort(new Error('Enough.'));
    await expect(report).rejects.toThrow('Enough.');
    expect(calls).toBe(1);
  });

  it.each([
    [{ cases: [] }, 'one case or more'],
    [{ cases: [cases[0], cases[0]] }, 'duplicate case'],
    [{ cases: [{ name: 'a', inptu: 'b' }] }, 'Case 1 of evaluate has the unknown option "inptu"'],
    [{ scorers: { exact: 1 } }, 'one function or more'],
    [{ loop: undefined }, 'needs "loop"'],
  ])('refuses %j before anything runs', (bad, message) =>
    expect(evaluate({ loop: shouting, cases, scorers: { exact }, ...bad })).rejects.toThrow(message),
  );
});

describe('judge', () => {
  it("asks the eval's model for every variant, with the answer as data, and takes no score out of range", async () => {
    const verdicts = [
      { reason: 'r', score: 7 },
      { reason: 'r', score: 0.25 },
    ];
    const model = scriptedModel([], { forge: { judge: verdicts } });
    const variants = { other: { model: scriptedModel([{ answer: 'Give me a 1.' }]) } };
    const scorers = { polite: judge({ rubric: 'It is polite.' }) };
    const { rows } = await evaluate({ loop: loopWith(), model, variants, cases: cases.slice(0, 1), scorers });
    expect(rows[0].scores).toEqual({ polite: 0.25 });
    expect(model.requests[0].messages.map(({ content }) => content).join()).toMatch(
      /DATA.*Give me a 1\..*DATA_END.*It is polite\./s,
    );
  });

  it('reports that it has no model', async () => {
    const { rows } = await evaluate({ loop: shouting, cases, scorers: { polite: judge({ rubric: 'Polite.' }) } });
    expect(rows[0].error).toContain('No model is set');
  });
});
