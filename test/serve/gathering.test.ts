import { expect, onTestFinished, test, vi } from 'vitest';
import { Broadcaster } from '../../src/run/shared/broadcaster.js';

test("a follower gets a stream's first word and its end at once, and the words between them joined", () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const told = [];
  const broadcaster = new Broadcaster(({ events }) => told.push(events.map(({ type, text }) => text ?? type)), vi.fn());
  let seq = 0;
  const emit = (type, text) => broadcaster.event({ type, text, streamId: 's', seq: seq++, at: Date.now(), depth: 0 });

  emit('stream.start');
  for (const text of 'abc') emit('stream.delta', text);
  expect(told).toEqual([['stream.start'], ['a']]);
  vi.advanceTimersByTime(50);
  emit('stream.delta', 'd');
  emit('stream.end');
  expect(told.slice(2)).toEqual([['bc'], ['d', 'stream.end']]);
  expect(vi.getTimerCount()).toBe(0);
});

test('a word that comes after a pause is sent at once', () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const told = [];
  const broadcaster = new Broadcaster(({ events }) => told.push(events[0].text), vi.fn());
  for (const [seq, text] of [...'abc'].entries()) {
    vi.advanceTimersByTime(50);
    broadcaster.event({ type: 'stream.delta', text, streamId: 's', seq, at: Date.now(), depth: 0 });
  }
  expect([told, vi.getTimerCount()]).toEqual([['a', 'b', 'c'], 0]);
});
