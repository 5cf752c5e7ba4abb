import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { createOpenAI } from '@ai-sdk/openai';
import { aiSdkModel } from 'loopchart/ai-sdk';
import { openaiModel } from 'loopchart/openai';
import OpenAI from 'openai';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { Pace } from '../../src/adapters/provider/pace.js';
import { requestWith } from '../testing/ask.js';
import { done, say, stop } from './serve.js';

// Test files share their modules, so the query gets a copy that counts no other test's replies.
const own = await import('../../src/adapters/provider/pace.js?own');

function begin(count: number) {
  const paces = Array.from({ length: count }, () => new own.Pace());
  onTestFinished(() => {
    for (const pace of paces) pace.release();
  });
  return paces[0];
}

describe('a reader', () => {
  async function pauses(pace, tokens) {
    const pause = pace.pause(tokens);
    await vi.advanceTimersByTimeAsync(80);
    await pause;
    return pause !== undefined;
  }

  function fakeTime() {
    vi.useFakeTimers({ toFake: ['setTimeout', 'performance'] });
    onTestFinished(() => void vi.useRealTimers());
  }

  it('never pauses while there are few replies', () => {
    expect(begin(15).pause(10)).toBeUndefined();
  });

  it('among many takes its first token at once, and after a beat all that has piled up', async () => {
    fakeTime();
    const pace = begin(16);
    expect(pace.pause(0)).toBeUndefined();
    const pause = pace.pause(1);
    await vi.advanceTimersToNextTimerAsync();
    await pause;
    expect([pace.pause(2), pace.pause(3)]).toEqual([undefined, undefined]);
    await vi.advanceTimersByTimeAsync(10);
    expect(await pauses(pace, 4)).toBe(true);
  });

  it.each([
    [1, [true, true, true, false, false]],
    [4, [true, true, true, true, true]],
  ])('that gets %d tokens a beat pauses as follows: %j', async (perBeat, expected) => {
    fakeTime();
    const pace = begin(16);
    const paused: boolean[] = [];
    for (let beat = 1; beat <= 5; beat++) {
      paused.push(await pauses(pace, beat * perBeat));
      await vi.advanceTimersByTimeAsync(10);
    }
    expect(paused).toEqual(expected);
  });
});

describe.each([
  ['openaiModel', (baseURL) => openaiModel({ model: 'm', baseURL })],
  ['openaiModel with a client', (baseURL) => openaiModel({ model: 'm', client: new OpenAI({ baseURL, apiKey: 'k' }) })],
  ['aiSdkModel', (baseURL) => aiSdkModel(createOpenAI({ baseURL, apiKey: 'k' }).chat('m'))],
])('%s, with 20 replies at once', (_name, create) => {
  const words = Array.from({ length: 60 }, (_, index) => `${index} `);
  const frame = (event) => `data: ${JSON.stringify(event)}\n\n`;

  const finish = (response) => response.end(frame(stop) + done);

  async function listen(afterWords = finish) {
    const server = createServer(async (_request, response) => {
      response.writeHead(200, { 'content-type': 'text/event-stream' });
      for (const word of words) {
        response.write(frame(say(word)));
        await sleep(3);
      }
      afterWords(response);
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close().closeAllConnections());
    return create(`http://127.0.0.1:${server.address().port}/v1`);
  }

  it('gives each whole, and one that is aborted ends by itself', async () => {
    const model = await listen();
    const [pause, release] = ['pause', 'release'].map((method) => vi.spyOn(Pace.prototype, method));
    onTestFinished(() => void vi.restoreAllMocks());
    let longest = 0;
    async function read(_, index) {
      const controller = new AbortController();
      let text = '';
      const onDelta = (delta) => {
        text += delta.text;
        longest = Math.max(longest, delta.text.length);
        if (index === 0 && text.includes('30')) controller.abort(new Error('Stopped.'));
      };
      return model.generate(requestWith({ signal: controller.signal }), onDelta).then(
        () => text,
        ({ message }) => message,
      );
    }
    expect(await Promise.all(Array.from({ length: 20 }, read))).toEqual([
      'Stopped.',
      ...Array(19).fill(words.join('')),
    ]);
    // The words that came during a beat are one delta.
    expect(longest).toBeGreaterThan(words.at(-1).length);
    expect(pause.mock.results.some(({ value }) => value !== undefined)).toBe(true);
    expect(pause.mock.contexts.filter((pace) => !release.mock.contexts.includes(pace))).toEqual([]);
  });

  it('passes on all that has arrived, though the server then stalls', async () => {
    const responses = [];
    const model = await listen((response) => responses.push(response));
    const texts = Array(20).fill('');
    const ends = texts.map((_, index) => model.generate(requestWith(), ({ text }) => (texts[index] += text)));
    await vi.waitFor(() => expect(texts).toEqual(Array(20).fill(words.join(''))), 10_000);
    for (const response of responses) finish(response);
    await Promise.all(ends);
  });
});
