// Several handlers on one store, and a model that can be held in mid-answer.
import { connectRun, createRuntime, memoryStore, op } from 'loopchart';
import { createHandler } from 'loopchart/server';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { onTestFinished } from 'vitest';
import { action, follow, gate, loopWith, note } from '../engine/harness.js';

export const BASE = 'http://127.0.0.1/api';
export const ANSWER = 'The first half, 日志 🙂 ~ and the second half.';
export const HALF = ANSWER.slice(0, ANSWER.indexOf('~'));
export const paying = { action: 'pay', params: { cents: 5 } };

/** A store as one process sees it. Once that has died, it owns nothing, and says and hears nothing. */
function mortal(store) {
  const held = new Set();
  let isDead = false;
  const seen = Object.fromEntries(
    Object.keys(store).map((name) => [
      name,
      async (...args) => {
        if (isDead) return new Promise(() => {});
        if (name === 'subscribe') return store.subscribe(args[0], (message) => isDead || args[1](message));
        const result = store[name](...args);
        if (name === 'claim' && result) held.add(result);
        return result;
      },
    ]),
  );
  const die = () => {
    isDead = true;
    for (const lease of held) lease.release();
  };
  return { seen, die };
}

/** While `hold` is set, an answer stops at its `~` until that gate opens. */
function holding(model, state) {
  return {
    ...model,
    async generate(request, onDelta) {
      const deltas = [];
      const end = await model.generate(request, (delta) => deltas.push(delta));
      for (const delta of deltas) {
        const { hold } = state;
        if (hold && delta.text === '~')
          await Promise.race([
            hold.opened,
            new Promise((resolve) => request.signal.addEventListener('abort', resolve)),
          ]);
        request.signal.throwIfAborted();
        onDelta(delta);
      }
      return end;
    },
  };
}

export function instances(turns, { handler: options, loop: config, script, store = memoryStore() } = {}) {
  const [paid, errors, state] = [[], [], {}];
  const pay = action(
    'pay',
    ({ params, deps }) => {
      paid.push({ ...params, by: deps.owner });
      return op.Continue({ feedback: 'Paid, with SECRET.', vars: { facts: ['paid'] } });
    },
    { approval: true, params: v.object({ cents: v.number() }) },
  );
  const loop = loopWith({
    vars: { facts: [], hidden: 'SECRET' },
    actions: [
      note,
      pay,
      action('ask', () => op.Wait({ question: 'Which?' })),
      action('hurry', () => op.Wait({ question: 'Quick?', timeoutMs: 300 })),
      action('job', () => op.Wait({ job: 'SECRET' })),
    ],
    ...config,
  });
  const model = scriptedModel(turns, { chunkSize: 1, ...script });

  function instance(runtimeOptions) {
    const { seen, die } = mortal(store);
    const runtime = createRuntime({ model: holding(model, state), store: seen, ...runtimeOptions });
    const handle = createHandler({
      runtime,
      loops: [loop, loopWith({ name: 'other' })],
      authenticate: (request) => request.headers.has('x-user') && { id: request.headers.get('x-user') },
      deps: (owner) => ({ owner }),
      mayApprove: ({ user, owner }) => user.id === 'staff' || (user.id === 'boss' && owner === 'boss'),
      basePath: '/api',
      onError: (error) => errors.push(error),
      ...options,
    });
    onTestFinished(die);
    const as = (user) => {
      const fetch = (url, init = {}) => {
        const request = new Request(new URL(url, BASE), init);
        request.headers.set('x-user', user);
        return handle(request);
      };
      const post = (path, body, headers) =>
        fetch(BASE + path, {
          method: 'POST',
          headers: { 'content-type': 'application/json', ...headers },
          body: JSON.stringify(body),
        });
      return {
        fetch,
        post,
        get: async (path) => (await fetch(BASE + path)).json(),
        send: async (text, more, thread = 't') =>
          (await (await post(`/threads/${thread}/messages`, { text, ...more })).json()).runId,
        connect(runId, connectOptions) {
          const remote = connectRun(`${BASE}/runs/${runId}`, { fetch, ...connectOptions });
          onTestFinished(remote.detach);
          return { remote, events: follow(remote) };
        },
      };
    };
    return { runtime, handle, die, as, ...as('ann') };
  }

  function hold() {
    state.hold = gate();
    const { open } = state.hold;
    return () => {
      state.hold = undefined;
      open();
    };
  }

  return { a: instance(), b: instance(), instance, store, model, loop, paid, errors, hold };
}
