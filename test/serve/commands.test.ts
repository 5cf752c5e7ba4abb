import { op } from 'loopchart';
import { expect, test } from 'vitest';
import { action, loopWith, next } from '../engine/harness.js';
import { connect, post, serve, URL } from './wire.js';

const loop = loopWith({
  actions: [
    action('ask', () => op.Wait({ question: 'Which?' })),
    action('job', () => op.Wait({ job: 1 })),
    action('pay', () => op.Continue({ feedback: 'Paid.' }), { approval: true }),
  ],
});

async function parked(name) {
  const started = serve(loop, [{ action: name }, { answer: 'Done.' }]);
  const { waitId } = await next(started.run, ({ type }) => type === 'wait');
  return { ...started, waitId, ...connect(started.served.handle) };
}

test('a browser answers a question and steers', async () => {
  const { remote, waitId, model } = await parked('ask');
  expect(await remote.steer('Be brief.')).toBe(true);
  await remote.respond(waitId, { text: 'The blue one.' });
  await expect(remote.respond(waitId, { text: 'Again.' })).rejects.toMatchObject({ name: 'RemoteError', status: 409 });
  expect((await remote.result).answer).toBe('Done.');
  expect(model.prompts[1]).toContain('The blue one.');
  expect(model.prompts[1]).toContain('Be brief.');
  expect(await remote.steer('Too late.')).toBe(false);
});

test.each([true, false])('by default, a browser may not answer an approval with %s', async (approved) => {
  const { remote, waitId, run } = await parked('pay');
  const refusal = { status: 403, message: expect.stringContaining('"allow"') };
  await expect(remote.respond(waitId, { approved })).rejects.toMatchObject(refusal);
  expect(run.waits).toHaveLength(1);
  run.cancel();
});

test('a browser that is allowed to approves, but not with text', async () => {
  const { served, waitId, model } = await parked('pay');
  const { remote } = connect((request) => served.handle(request, { allow: () => true }));
  await expect(remote.respond(waitId, { text: 'yes' })).rejects.toThrow('is an approval');
  await remote.respond(waitId, { approved: true });
  await remote.result;
  expect(model.prompts[1]).toContain('Paid.');
});

test("a browser can't answer a job, and can cancel", async () => {
  const { remote, waitId, run } = await parked('job');
  await expect(remote.respond(waitId, { text: 'Finished.' })).rejects.toMatchObject({ status: 403 });
  expect(run.waits).toHaveLength(1);
  await remote.cancel();
  expect((await remote.result).status).toBe('cancelled');
});

test('anything but a command is refused, and the wait stays open', async () => {
  const { served, waitId, run } = await parked('ask');
  const statusOf = async (request) => (await served.handle(request)).status;
  const responses = [op.Exit({ answer: 'Mine.' }), { type: 'op.Continue', text: 'a' }, { text: 'a', vars: {} }];
  for (const response of [...responses, { text: 1 }, { approved: 'yes' }, null, [], 'text'])
    expect(await statusOf(post({ type: 'respond', waitId, response }))).toBe(400);
  for (const body of ['', '{', 'null', '[]', { type: 'detach' }, { type: 'steer' }, { type: 'cancel', constructor: 1 }])
    expect(await statusOf(post(body))).toBe(400);
  expect(await statusOf(post({ type: 'cancel' }, 'text/plain'))).toBe(415);
  expect(await statusOf(post({ type: 'cancel' }, 'text/plain; application/json'))).toBe(415);
  expect(await statusOf(new Request(URL, { method: 'DELETE' }))).toBe(405);
  expect(run.waits).toHaveLength(1);
  run.cancel();
});

test('an endless body is refused at the limit', async () => {
  const { served, run } = await parked('ask');
  let pulled = 0;
  const body = new ReadableStream({
    pull(controller) {
      pulled += 1024;
      controller.enqueue(new Uint8Array(1024).fill(32));
    },
  });
  const response = await served.handle(new Request(post(''), { body, duplex: 'half' }));
  expect([response.status, (await response.json()).message]).toEqual([413, 'A command may have up to 256 KiB.']);
  expect(pulled).toBeLessThan(300_000);
  run.cancel();
});

test('the app decides who may give which command', async () => {
  const { served, waitId, run } = await parked('pay');
  const allow = async ({ type }) => type !== 'respond';
  const { remote } = connect((request) => served.handle(request, { allow }));
  await expect(remote.respond(waitId, { approved: true })).rejects.toMatchObject({ status: 403 });
  expect(run.waits).toHaveLength(1);
  await remote.cancel();
  expect((await run.result).status).toBe('cancelled');
});
