import { defineAction, defineLoop, ModelError, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, test } from 'vitest';
import { loopWith, noting, play } from './harness.js';

const ok = { answer: 'ok' };

describe('a prompt that is too long', () => {
  const summary = { summarize_history: () => ({ summary: 'Notes were taken.' }) };

  test('is tried again even when the history was a small part of it, and later results stay whole', async () => {
    const long = 'word '.repeat(100);
    const turns = [noting('a'), noting('b'), new ModelError('overflow', 'too long'), noting(long), noting('c'), ok];
    const { result, model, events } = await play(loopWith(), turns, { script: { forge: summary } });
    expect(result.status).toBe('completed');
    expect(model.prompts.at(-1)).toContain(`Recorded ${long}.`);
    expect(events.of('compaction').every(({ iteration }) => iteration === 3)).toBe(true);
  });

  test('for the fallback model costs neither the run nor its history', async () => {
    const large = scriptedModel([noting('a'), new ModelError('transient', 'busy', { retryAfterMs: 1 }), ok]);
    const small = scriptedModel([], { contextTokens: 2_000 });
    const runtime = { model: [large, small] };
    const { result, events } = await play(loopWith(), [], { input: 'word '.repeat(5_000), runtime });
    expect(result.status).toBe('completed');
    expect(events.of('compaction')).toEqual([]);
  });

  test.each([
    ['by its settings', () => scriptedModel([], { contextTokens: 2_000 })],
    ['by its server', () => scriptedModel([new ModelError('overflow', 'too long')])],
  ])('for the first model, %s, goes to the next', async (_, small) => {
    const runtime = { model: [small(), scriptedModel([noting('a'), ok])] };
    const { result, events } = await play(loopWith(), [], { input: 'word '.repeat(5_000), runtime });
    expect(result.status).toBe('completed');
    expect(events.of('compaction')).toEqual([]);
  });

  test('is not sent once its summary has spent the budget', async () => {
    const turns = [noting('a'), noting('b'), new ModelError('overflow', 'too long')];
    const forge = { summarize_history: () => ({ summary: Array.from({ length: 9_000 }, (_, n) => n).join(' ') }) };
    const { result } = await play(loopWith({ budget: { tokens: 5_000 } }), turns, { script: { forge } });
    expect(result.reason).toBe('budget');
  });
});

describe('a server that cuts a long prompt and answers anyway', () => {
  const forge = { summarize_history: () => ({ summary: 'Notes were taken.' }) };
  const sizeOf = ({ messages }) => Math.ceil(messages.map(({ content }) => content).join('').length / 4);

  /** It has room for 2,048 tokens, and answers wrongly when it has cut. */
  function cutting(turns, count = sizeOf) {
    const whole = scriptedModel(turns, { forge });
    const cut = scriptedModel(() => ({ answer: 'from half a prompt' }), { forge });
    const generate = async (request, onDelta) => ({
      ...(await (count(request) > 2_048 ? cut : whole).generate(request, onDelta)),
      usage: { input: Math.min(count(request), 2_048), output: 10 },
    });
    return { name: 'cutting', generate, cut };
  }

  test('is asked again with a prompt that fits, and only once in vain', async () => {
    const model = cutting([noting('a'), noting('b'), noting('c'), noting('d'), ok]);
    const note = defineAction({
      name: 'note',
      description: 'Notes.',
      handle: () => op.Continue({ feedback: 'word '.repeat(4_000) }),
    });
    const loop = defineLoop({ name: 'long', instruction: 'Go.', actions: [note], spin: false });
    const { result, events } = await play(loop, [], { runtime: { model } });
    expect(result).toMatchObject({ status: 'completed', answer: 'ok' });
    expect(model.cut.requests).toHaveLength(1);
    expect(events.of('warning')).toMatchObject([{ message: expect.stringContaining('has cut it') }]);
  });

  test('fails the run if the input alone is too long', async () => {
    const { result } = await play(loopWith(), [], { input: 'word '.repeat(5_000), runtime: { model: cutting([]) } });
    expect(result).toMatchObject({
      reason: 'model_error',
      error: { message: expect.stringContaining('counted 2048 tokens') },
    });
  });

  test('is not suspected for text that takes few tokens', async () => {
    const model = cutting([ok], () => 600);
    const { result } = await play(loopWith(), [], { input: `|${'-'.repeat(200)}|\n`.repeat(100), runtime: { model } });
    expect(result.answer).toBe('ok');
  });
});

test('a limit that the server states becomes the window', async () => {
  const words = (count) => noting('word '.repeat(count));
  const refusal = new ModelError('overflow', 'Request too large.', { limitTokens: 3_000 });
  const script = { forge: { summarize_history: () => ({ summary: 'Notes were taken.' }) } };
  const { result, events } = await play(loopWith(), [words(2_000), words(2_001), words(2_002), refusal, ok], {
    script,
  });
  expect(result.status).toBe('completed');
  expect(events.of('prompt').at(-1).tokens).toBeLessThan(3_000);
});
