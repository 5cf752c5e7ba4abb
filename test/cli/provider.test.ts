import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { listen } from '../ai-sdk/wires.js';
import { expectOneLineError, project, root, serve } from './harness.js';

const keys = {
  ANTHROPIC_API_KEY: 'key-a',
  GOOGLE_GENERATIVE_AI_API_KEY: 'key-g',
  AWS_BEARER_TOKEN_BEDROCK: 'key-b',
  AWS_REGION: 'us-east-1',
  OPENAI_API_KEY: 'key-o',
};
const asking = { calls: [{ id: 'c1', name: 'ask_for_clarification', args: { question: 'Which city?' } }] };

it.each([
  ['anthropic', 'key-a'],
  ['google', 'key-g'],
  ['bedrock', 'key-b'],
  ['openai', 'key-o'],
])('runs on --provider %s, with its own key alone', async (provider, key) => {
  const { baseURL, requests } = await listen(provider, [{ text: 'Hello.' }]);
  const flags = ['--provider', provider, '--model', 'some-model', '--base-url', baseURL];
  const { stdout, code } = await project().cli(['run', './shop.mjs', 'hi', ...flags], { env: keys });
  expect([code, stdout.trim(), requests.length]).toEqual([0, 'Hello.', 1]);
  expect(JSON.stringify(requests[0].headers).match(/key-\w\b/g)).toEqual([key]);
});

it('remembers the provider and its server, and keeps a wait open while the key is missing', async () => {
  const { baseURL, requests } = await listen('anthropic', [asking, { text: 'Oslo it is.' }]);
  const { cli, runs } = project();
  await cli(['run', './shop.mjs', 'hi', '--provider', 'anthropic', '--model', 'claude'], {
    env: { ...keys, ANTHROPIC_BASE_URL: baseURL },
  });
  const [{ id, status }] = await runs();
  expect(status).toBe('waiting');
  const keyless = await cli(['respond', id, '--text', 'Oslo']);
  expect(keyless).toMatchObject({ code: 2, stderr: expect.stringContaining('Set the ANTHROPIC_API_KEY') });
  expect((await cli(['respond', id, '--text', 'Oslo'], { env: keys })).stdout).toContain('Oslo it is.');
  expect(requests).toHaveLength(2);
});

it('goes on with another provider', async () => {
  const { baseURL } = await listen('anthropic', [asking]);
  const own = await serve([{ answer: 'Oslo it is.' }]);
  const { cli, runs } = project();
  await cli(['run', './shop.mjs', 'hi', '--provider', 'anthropic', '--model', 'claude', '--base-url', baseURL], {
    env: keys,
  });
  const flags = ['--text', 'Oslo', '--provider', 'openai-compatible', ...own.flags];
  expect((await cli(['respond', (await runs())[0].id, ...flags])).stdout).toContain('Oslo it is.');
});

it('finds a provider that only the project has', async () => {
  const { baseURL } = await listen('anthropic', [{ text: 'Hello.' }]);
  const { cli, dir } = project();
  mkdirSync(join(dir, 'node_modules/@ai-sdk'), { recursive: true });
  symlinkSync(join(root, 'node_modules/@ai-sdk/anthropic'), join(dir, 'node_modules/@ai-sdk/local'));
  const flags = ['--provider', 'local', '--model', 'm', '--base-url', baseURL];
  expect((await cli(['run', './shop.mjs', 'hi', ...flags], { env: keys })).stdout).toContain('Hello.');
});

it("never picks a provider by the model's name", async () => {
  const server = await serve([{ answer: 'Hello.' }]);
  await project().cli(
    ['run', './shop.mjs', 'hi', '--model', 'anthropic/claude-sonnet-4-5', '--base-url', server.baseURL],
    { env: keys },
  );
  expect(server.requests[0].body.model).toBe('anthropic/claude-sonnet-4-5');
});

it.each([
  [['--provider', 'absent', '--model', 'm'], 'npm install @ai-sdk/absent'],
  [['--provider', '../x', '--model', 'm'], 'such as anthropic'],
  [['--provider', 'anthropic'], '--model NAME'],
  [['--model', 'm', '--price', '3'], 'such as 3,15'],
])('refuses %j', async (flags, message) => {
  expectOneLineError(await project().cli(['run', './shop.mjs', 'hi', ...flags]), message);
});
