import { createRuntime, memoryStore } from 'loopchart';
import { defaultLoop, logAnalyze } from 'loopchart/loops';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, it } from 'vitest';
import { textAttachment } from '../../../loops/shared/text.js';
import { app, failedLogin, sshd, times } from './logs.js';

const log = [
  ...times(12, (at) => failedLogin('203.0.113.5', at)),
  sshd('Accepted password for ada from 192.0.2.7 port 22 ssh2', 20),
  sshd('error: cache is cold', 21),
  sshd('error: queue is long', 22),
];
const act = (action, params) => ({ action, params });
const own = (line) => act('extract_anomalies', { type: 'odd_login', severity: 'low', line, explanation: 'At night.' });
const review = [
  act('confirm_candidates', { ids: ['C1'] }),
  act('dismiss_candidates', { ids: ['C2'], reason: 'Normal.' }),
  own(13),
  { answer: 'Guessing.' },
];
const forge = {
  route_request: { analysis: 'A log.', loop: 'log_analyze' },
  verify_goal: { met: false, reason: 'Go on.' },
};

/** Each message has a runtime of its own, on one store. */
function thread(loop = logAnalyze) {
  const store = memoryStore();
  return async (input, turns, lines?) => {
    const model = scriptedModel(turns, { forge });
    const attachments = lines && [textAttachment('auth.log', lines.join('\n'))];
    const run = createRuntime({ model, store }).run(loop, input, { thread: 't', attachments });
    const artifacts = [];
    run.events$.subscribe((event) => event.type === 'artifact' && artifacts.push(event.content));
    const result = await run.result;
    model.assertDone();
    const prompt = model.prompts.at(-1) ?? '';
    return { ...result, artifacts, prompt, digests: prompt.split('Digest of').length - 1 };
  };
}

describe('a follow-up', () => {
  it.each([logAnalyze, defaultLoop()])('gets only its answer, and no second digest, through $name', async (loop) => {
    const say = thread(loop);
    const first = await say('Were we attacked?', review, log);
    expect(first.answer).toMatch(
      /## Findings.*Candidates not reviewed.*12 failed, 1 accepted. An attempt counts once/s,
    );
    expect(first.prompt).toContain(`Accepted: 1 from 192.0.2.7, which failed 0 times. First at line 13: ${log[12]}`);
    for (const question of ['Who got in?', 'And when?']) {
      const next = await say(question, [{ answer: 'Only Ada.' }]);
      expect([next.answer, next.digests]).toEqual(['Only Ada.', 1]);
      expect(next.prompt).toMatch(/Findings recorded: 2\.\nThe user has your report/);
      expect(next.artifacts[0]).toMatch(/^Only Ada.*Brute force.*At night.*Normal\./s);
    }
  });

  it('keeps the findings, and adds those that are new to its answer', async () => {
    const say = thread();
    const first = await say('Look.', review, log);
    const next = await say('And the queue?', [act('confirm_candidates', { ids: ['C3'] }), { answer: 'It is real.' }]);
    expect(next.vars.anomalies).toEqual([...first.vars.anomalies, expect.objectContaining({ candidate: 'C3' })]);
    expect(next.answer).toMatch(/^It is real\.\n\n## New findings.*queue is long\n```$/s);
    expect(next.answer).not.toContain('Brute force');
  });

  it('keeps them when the log has grown, and reviews what is new in it', async () => {
    const say = thread();
    await say('Look.', review, log);
    const grown = [...log, failedLogin('203.0.113.5', 30), sshd('fatal: the disk is gone', 31)];
    const next = await say('And now?', [{ answer: 'Worse.' }], grown);
    expect(next.vars.anomalies).toMatchObject([
      { count: 13, explanation: expect.stringContaining('13 failed') },
      { line: 13 },
    ]);
    expect(next.answer).toMatch(/^Worse\.\n\n## Candidates not reviewed.*the disk is gone\n```$/s);
    expect([next.digests, next.answer.includes('queue')]).toEqual([2, false]);
  });

  it('starts afresh on another log of the same name', async () => {
    const say = thread();
    await say('Look.', review, log);
    const next = await say(
      'And this?',
      [{ answer: 'Fine.' }],
      times(30, (at) => app('INFO the job is done and saved', at)),
    );
    expect([next.vars.anomalies, next.digests]).toEqual([[], 2]);
    expect(next.answer).toContain('What was read');
  });

  it('may be about a log that was pasted', async () => {
    const say = thread();
    await say(log.join('\n'), review);
    await say('Thanks.', [{ answer: 'Welcome.' }]);
    const next = await say('Why did 203.0.113.5 fail?', [
      act('search_log', { pattern: 'Failed' }),
      { answer: 'Wrong.' },
    ]);
    expect([next.answer, next.digests, next.vars.anomalies.length]).toEqual(['Wrong.', 1, 2]);
    expect(next.prompt).toContain('12 matching lines');
  });
});
