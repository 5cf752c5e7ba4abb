// A chat route under load. This process plays the users, so that their CPU isn't counted.
import assert from 'node:assert/strict';
import { request } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { withContestants } from './scenarios.mjs';
import { answer, input, listWords } from './work.mjs';

let chats = 0;

/** Sends one user's first message as `useChat` would, and checks the answer that streams back. */
async function chat(url, expected) {
  const id = `chat-${++chats}`;
  const messages = [{ id: 'm1', role: 'user', parts: [{ type: 'text', text: input }] }];
  const headers = { 'content-type': 'application/json', 'x-user': id };
  const response = await new Promise((resolve, reject) =>
    request(`${url}/chat`, { method: 'POST', headers, agent: false }, resolve)
      .on('error', reject)
      .end(JSON.stringify({ id, messages })),
  );
  const chunks = (await readText(response)).match(/(?<=^data: ){.*/gm).map((line) => JSON.parse(line));
  assert.equal(chunks.map(({ type, delta }) => (type === 'text-delta' ? delta : '')).join(''), expected);
}

const joinWords = (count) => listWords(count).join('');

/** Microseconds of the server's CPU for each token, while all the users read an answer at once. */
export function cpuPerServedToken(engines, server, { words, msApart, ...load }) {
  const reply = { model: `words-${words}-${msApart}`, text: joinWords(words), units: words / 1_000 };
  return cpuOfServing(engines, server, reply, load);
}

/** Milliseconds of the server's CPU for each step, while all the users follow a run with tool calls at once. */
export function cpuPerServedStep(engines, server, { steps, ...load }) {
  const reply = { model: `steps-${steps}`, text: answer.repeat(steps), units: steps };
  return cpuOfServing(engines, server, reply, load);
}

function cpuOfServing(engines, server, { model, text, units }, { users, warmUps, rounds }) {
  return withContestants(engines, server, async (contestants, samples) => {
    for (let round = 0; round < warmUps + rounds; round++) {
      for (const { engine, ask } of contestants) {
        const url = await ask('serve', { model });
        const before = await ask('cpuSoFar');
        await Promise.all(Array.from({ length: users }, () => chat(url, text)));
        // A run is still being stored when its answer has been read.
        await setTimeout(100);
        const ms = (await ask('cpuSoFar')) - before;
        if (round >= warmUps) samples[engine].push(ms / (users * units));
      }
      contestants.push(contestants.shift());
    }
  });
}

/** The 99th percentile of the server's event-loop delay, in milliseconds, from the first user's request to the last one's end. */
export function delayUnderStreams(engines, server, { users, words, msApart, arrivalMs }) {
  return withContestants(engines, server, async (contestants, samples) => {
    for (const { engine, ask } of contestants) {
      const quick = await ask('serve', { model: 'words-20-1' });
      for (let user = 0; user < 50; user++) await chat(quick, joinWords(20));
      const url = await ask('serve', { model: `words-${words}-${msApart}` });
      await ask('watchDelay');
      const arrive = (_, user) => setTimeout((user * arrivalMs) / users).then(() => chat(url, joinWords(words)));
      await Promise.all(Array.from({ length: users }, arrive));
      samples[engine].push(await ask('delay'));
    }
  });
}
