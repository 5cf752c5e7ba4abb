import { readFileSync } from 'node:fs';
import { ANSWER_NODE, op } from 'loopchart';
import { expect, test } from 'vitest';
import { action, loopWith, note, play, shown } from '../engine/harness.js';

const cases = readFileSync(new URL('../fixtures/replies.jsonl', import.meta.url), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));

async function outcomeOf({ reply, finish }, chunkSize) {
  const handled = [];
  const recording = (name, params) =>
    action(
      name,
      (ctx) => {
        handled.push({ action: name, params: ctx.params });
        return op.Exit();
      },
      { params },
    );
  const loop = loopWith({ actions: [recording('note', note.schema), recording('ping')] });
  const turns = [{ text: reply, finish }, { answer: 'second' }];
  const { model, result, events } = await play(loop, turns, { script: { chunkSize } });
  expect(shown(events, ANSWER_NODE).join('')).toBe(result.answer ?? '');
  if (handled.length > 0) return handled[0];
  return model.requests.length > 1 ? 'retry' : { answer: result.answer };
}

test.each(cases)('$id', async (example) => {
  for (const size of [1, 2, 3, 7, 1e6]) {
    expect(example.orRetry ? [example.expect, 'retry'] : [example.expect]).toContainEqual(
      await outcomeOf(example, size),
    );
  }
});
