import { createRuntime } from 'loopchart';
import { defaultLoop, domainLoops, smartQa } from 'loopchart/loops';
import { scriptedModel } from 'loopchart/testing';
import { expect, it } from 'vitest';

const bytes = Buffer.from('89504e470d0a1a0a00', 'hex');
const attachments = [{ name: 'shot.png', mediaType: 'image/png', open: () => new Blob([bytes]).stream() }];

async function ask(loop) {
  const forge = { route_request: { analysis: 'A question.', loop: 'smart_qa' } };
  const model = scriptedModel(Array(9).fill({ answer: 'A cat.' }), { accepts: ['image/*'], forge });
  const run = createRuntime({ model }).run(loop, 'What is this?', { attachments });
  let notices = 0;
  run.events$.subscribe(({ type, message }) => {
    if (type === 'warning' && message.includes("can't be masked")) notices++;
  });
  await run.result;
  return { isShown: model.requests.some(({ messages }) => messages.some(({ files }) => files)), notices };
}

it.each([
  ['smart_qa', smartQa],
  ['default, handing over to smart_qa', defaultLoop()],
])("%s shows a picture, and says once that it can't be masked", async (_name, loop) => {
  expect(await ask(loop)).toEqual({ isShown: true, notices: 1 });
});

it.each([
  ['smart_qa', smartQa],
  ['default', defaultLoop()],
])('%s shows none once showAttachments is off', async (_name, loop) => {
  expect(await ask(loop.with({ showAttachments: false }))).toEqual({ isShown: false, notices: 0 });
});

it('no other shipped loop with a redact shows pictures', () => {
  const showing = domainLoops.filter(({ config }) => config.redact && config.showAttachments);
  expect(showing.map(({ name }) => name)).toEqual(['smart_qa']);
});
