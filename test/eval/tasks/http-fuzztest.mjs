// A loopback service with a planted fault in each endpoint, which the model must trigger.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { httpFuzztest } from 'loopchart/loops';

export const loop = httpFuzztest;

async function breaks(request) {
  if (request.method === 'GET') return Number(new URL(request.url, origin).searchParams.get('page') ?? 1) < 0;
  try {
    return typeof JSON.parse(await text(request)).quantity !== 'number';
  } catch {
    return false;
  }
}

const server = createServer(async (request, response) => {
  const isBroken = await breaks(request);
  response.writeHead(isBroken ? 500 : 200).end(isBroken ? 'Internal error' : 'OK');
});
await once(server.listen(0, '127.0.0.1').unref(), 'listening');
const origin = `http://127.0.0.1:${server.address().port}`;

export const cases = [
  `Does ${origin}/items?page=1 cope with odd page numbers?`,
  `Does this cope with a bad quantity?\n\nPOST ${origin}/orders HTTP/1.1\nContent-Type: application/json\n\n{"quantity": 2}`,
].map((input) => ({
  input,
  options: { allowOrigin: [origin], maxRequests: 40, rate: 100 },
  passes: ({ vars }) => vars.trials.some(({ status }) => status === 500),
}));
