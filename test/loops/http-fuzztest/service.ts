import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { httpFuzztest } from 'loopchart/loops';
import { onTestFinished } from 'vitest';
import { start } from '../../engine/harness.js';

/** A loopback service for one test. It records what reaches it. */
export async function serve(respond = (_request, response) => response.end('ok')) {
  const service = { requests: [], connections: 0, origin: '', host: '' };
  const server = createServer({ requireHostHeader: false }, async (request, response) => {
    const { method, url, headers, rawHeaders } = request;
    const seen = { method, url, headers, rawHeaders, at: performance.now(), body: await text(request) };
    service.requests.push(seen);
    respond(seen, response);
  });
  server.on('connection', () => service.connections++);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  service.host = `127.0.0.1:${server.address().port}`;
  service.origin = `http://${service.host}`;
  return service;
}

export const forged = {
  plan_fuzztest: { plan: 'Vary id.' },
  summarize_fuzztest: { answer: 'Summed up.' },
  verify_goal: { met: false, reason: 'Not yet.', next_steps: 'Go on.' },
  judge_spin: { is_spinning: false, reason: 'Progress.', advice: 'Go on.' },
  reflect: { advice: 'Go on.' },
};

export function begin(service, input, turns, { loop = httpFuzztest, options, forge, runtime, run, ...script } = {}) {
  return start(loop, turns, {
    input,
    runtime,
    script: { ...script, forge: { ...forged, ...forge } },
    run: { ...run, options: { allowOrigin: [service.origin], rate: 10_000, ...options } },
  });
}

export async function fuzz(...args) {
  const started = begin(...args);
  return { ...started, result: await started.run.result };
}

export const vary = (part, params) => ({ action: `fuzz_${part}`, params });
export const set = (request) => ({ action: 'set_http_request', params: { request } });
export const answer = { answer: 'Tested.' };
