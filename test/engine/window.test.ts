import { ModelError } from 'loopchart';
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
