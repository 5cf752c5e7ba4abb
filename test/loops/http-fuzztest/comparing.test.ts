import { expect, it } from 'vitest';
import { answer, fuzz, serve, vary } from './service.js';

const idOf = ({ url }) => new URL(url, 'http://service').searchParams.get('id');
const ids = (...values) => vary('query', { name: 'id', values });

async function told(respond, ...turns) {
  const service = await serve(respond);
  const { result, events } = await fuzz(service, `${service.origin}/?id=1`, [...turns, answer]);
  const feedback = events.of('op').flatMap((event) => (event.iteration > 0 && event.feedback) || []);
  return { feedback, result, sent: service.requests.map(idOf), report: events.of('artifact')[0].content };
}

it.each(['', 'x '.repeat(3000)])('shows each different body by itself, with its own figures', async (padding) => {
  const balances = { 1: 10, 2: 200, 3: 300, 4: 40_000 };
  const account = (request, response) => response.end(`${padding}{"balance":${balances[idOf(request)]}}`);
  const { feedback } = await told(account, ids(2, 3, 4));
  for (const id of [2, 3, 4]) {
    const size = padding.length + `{"balance":${balances[id]}}`.length;
    expect(feedback[0]).toMatch(new RegExp(`id = ${id} → 200, ${size} bytes; differs in body.*\n.*:${balances[id]}}`));
  }
});

it('joins bodies that only repeat the value, and says whose it shows', async () => {
  const refuse = (request, response) =>
    idOf(request) === '1' ? response.end('ok') : response.writeHead(400).end(`No id ${idOf(request)}.`);
  const { feedback, sent } = await told(refuse, ids('a', 'long', 77));
  expect(feedback[0]).toMatch(/id = "a", "long", 77 → 400, 8 to 11 bytes.*\n {2}For "a", .*: No id a\./);
  expect(sent).toHaveLength(4);
});

it.each([
  ['an id', (count, response, total) => response.end(`{"id":${count},"total":${total}}`)],
  ['a request id', (count, response, total) => response.end(`req-${count.toString(16)}1f: total ${total}`)],
  [
    'a redirect',
    (count, response, total) => response.writeHead(303, { location: `app:/orders/${count}` }).end(`${total}`),
  ],
])('ignores %s that counts up, but no other figure', async (_, write) => {
  let count = 97;
  const create = (request, response) => write(count++, response, idOf(request) === 'free' ? 0 : 50);
  const { feedback, sent, result } = await told(create, ids('a', 'b', 'free'), ids('c'));
  expect(feedback[0]).toMatch(/id = "free" → .*differs in body \(#3\)\n.*\n.*id = "a", "b" → same as the baseline/);
  expect(feedback[1]).toContain('same as the baseline');
  expect(sent).toEqual(['1', 'a', 'b', 'free', '1', 'c']);
  expect(result.answer).toContain('Different from the baseline: 1. Requests used: 6');
});

it('lists the worst problems first, and hides none that is high', async () => {
  const crash = ({ url }, response) => response.writeHead(/p\d/.test(url) ? 500 : 200).end();
  const crashes = [1, 2, 3, 4, 5, 6].map((n) => vary('query', { name: `p${n}`, values: ['x'] }));
  const mark = (id, severity) => ({ action: 'mark_problem', params: { ids: [id], reason: `bypass ${id}`, severity } });
  const { result, report } = await told(crash, ...crashes, ids('a', 'b'), mark(7), mark(8, 'high'), mark(6, 'high'));
  const lines = result.answer.split('\n').filter((line) => line.startsWith('- '));
  expect(lines.slice(0, 3)).toEqual([
    '- **high**: The query parameter p6, with `"x"`: bypass 6',
    '- **high**: The query parameter id, with `"b"`: bypass 8',
    '- **medium**: The query parameter id, with `"a"`: bypass 7',
  ]);
  expect(lines.at(-1)).toBe('- and 3 more kinds of medium severity or less, in the report');
  expect(report).toContain('### 2. The query parameter id: bypass 8 (high)');

  const all = await told(crash, ...crashes, {
    action: 'mark_problem',
    params: { ids: [1, 2, 3, 4, 5, 6], reason: 'open', severity: 'high' },
  });
  expect(all.result.answer.match(/\*\*high\*\*/g)).toHaveLength(6);
});
