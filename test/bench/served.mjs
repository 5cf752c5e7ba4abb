// A chat route under load. This process plays the users, so that their CPU isn't counted.
import assert from 'node:assert/strict';
import { request } from 'node:http';
import { text as readText } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { withContestants } from './scenarios.mjs';
import { input, listWords } from './work.mjs';

let chats = 0;

/** Sends one user's first message as `useChat` would, and checks the answer that streams back. */
async function chat(url, words) {
  const id = `chat-${++chats}`;
  const messages = [{ id: 'm1', role: 'user', parts: [{ type: 'text', text: input }] }];
  const headers = { 'content-type': 'application/json', 'x-user': id };
  const response = await new Promise((resolve, reject) =>
    request(`${url}/chat`, { method: 'POST', headers, agent: false }, resolve)
      .on('error', reject)
      .end(JSON.stringify({ id, messages })),
  );
  const chunks = (await readText(response)).match(/(?<=^data: ){.*/gm).map((line) => JSON.parse(line));
  const answer = chunks.map(({ type, delta }) => (type === 'text-delta' ? delta : '')).join('');
  assert.equal(answer, listWords(words).join(''));
}

/** Microseconds of the server's CPU for each token, while all the users read an answer at once. */
export function cpuPerServedToken(engines, server, { users, words, msApart, warmUps, rounds }) {
  return withContestants(engines, server, async (contestants, samples) => {
    for (let round = 0; round < warmUps + rounds; round++) {
      for (const { engine, ask } of contestants) {
        const url = await ask('serve', { model: `words-${words}-${msApart}` });
        const before = await ask('cpuSoFar');
        await Promise.all(Array.from({ length: users }, () => chat(url, words)));
        // A run is still being stored when its answer has been read.
        await setTimeout(100);
        const ms = (await ask('cpuSoFar')) - before;
        if (round >= warmUps) samples[engine].push((1_000 * ms) / (users * words));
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
      for (let user = 0; user < 50; user++) await chat(quick, 20);
      const url = await ask('serve', { model: `words-${words}-${msApart}` });
      await ask('watchDelay');
      const arrive = (_, user) => setTimeout((user * arrivalMs) / users).then(() => chat(url, words));
      await Promise.all(Array.from({ length: users }, arrive));
      samples[engine].push(await ask('delay'));
    }
  });
}
