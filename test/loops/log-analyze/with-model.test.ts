import { ModelError } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, it } from 'vitest';
import { textAttachment } from '../../../loops/shared/text.js';
import { liveParts } from '../shared/live-parts.js';
import { access, analyze, app, sshd, times } from './logs.js';

const log = [
  ...times(100, (at) => app(`INFO job ${at} done`, at)),
  access("/item?id=1'+OR+'1'='1"),
  app('ERROR cache is cold'),
  '  while loading prices',
];
const forge = {
  verify_goal: { met: false, reason: 'Not yet.', next_steps: 'Go on.' },
  judge_spin: { is_spinning: false, reason: 'Progress.', advice: 'Go on.' },
};
const record = (params) => ({
  action: 'extract_anomalies',
  params: {
    type: 'sql_injection',
    severity: 'high',
    evidence: "id=1'+OR+'1'='1",
    explanation: 'A tautology.',
    ...params,
  },
});
const search = (pattern, more?) => ({ action: 'search_log', params: { pattern, ...more } });
const read = (from, to) => ({ action: 'read_lines', params: { from, to } });
const answer = { answer: '# Report\n\nOne attack.' };
const wander = times(15, (index) => read(index + 1, index + 1));

async function run(turns, { lines = log, ...options } = {}) {
  const model = scriptedModel(turns, { ...options, forge: { ...forge, ...options.forge } });
  return { model, ...(await analyze(lines, { model, input: 'Were we attacked?' })) };
}

describe.each(['text', 'tools', 'schema'])('log_analyze under %s', (protocol) => {
  it('shows the digest, reads on, records, and delivers the report once', async () => {
    const dismiss = { action: 'dismiss_candidates', params: { ids: ['C2'], reason: 'Normal at start.' } };
    const result = await run([search('ERROR|item'), read(102, 200), record({ line: 101 }), dismiss, answer], {
      protocol,
    });
    const { prompts, requests } = result.model;
    expect(prompts[0]).toContain('Candidate C1: type sql_injection, severity high, line 101');
    expect(prompts[0]).not.toContain('job 50 done');
    expect(requests[0].messages[0].content).not.toContain('cache is cold');
    expect(prompts[1]).toContain('2 matching lines');
    expect(prompts[2]).toContain('103:   while loading prices');
    expect(result.vars.anomalies).toEqual([{ ...record().params, line: 101, count: 1, candidate: 'C1' }]);
    expect(result.streamed('log-analyze-finding')).toBe('A tautology.');
    expect(result.answer).toMatch(/^# Report.*SQL injection from 198.51.100.7 \(high\).*dismissed.*Normal at start/s);
    expect(result.answer).not.toMatch(/not reviewed|No LLM/);
    expect(result.streamed('re-act-loop-answer-payload')).toBe(result.answer);
    expect(result.eventsOf('artifact')).toMatchObject([{ content: expect.stringContaining(result.answer) }]);
    result.model.assertDone();
  });

  it('verifies every 3 turns, and has the report written at the limit', async () => {
    const result = await run(wander, { protocol, forge: { write_report: { answer: 'So far, one lead.' } } });
    expect(result).toMatchObject({ status: 'completed', reason: 'max_iterations', iterations: 15 });
    expect(result.eventsOf('verification').map(({ iteration }) => iteration)).toEqual([3, 6, 9, 12]);
    expect(result.answer).toMatch(/incomplete.*So far, one lead.*Candidates not reviewed.*SQL injection/s);
    expect(result.streamed('re-act-loop-answer-payload')).toBe(result.answer);
  });
});

describe('log_analyze with a model', () => {
  it.each([
    ['', 'is empty'],
    [' \n\n ', 'is empty'],
    ['hello', 'too short'],
    ['Please have a look at my server logs and tell me what is wrong.', 'too short'],
  ])('fails on %j without calling it', async (input, why) => {
    const model = scriptedModel([]);
    expect(await analyze(undefined, { model, input })).toMatchObject({
      status: 'failed',
      answer: expect.stringContaining(why),
    });
    expect(model.requests).toEqual([]);
  });

  it.each([
    ['invented evidence', record({ evidence: "id=1' OR '1'='1", line: 101 }), 'not in the log word for word'],
    ['a broken pattern', search('('), 'pattern is not valid'],
    ['lines past the end', read(500, 510), 'The log ends at line 103'],
    [
      'an unknown candidate',
      { action: 'dismiss_candidates', params: { ids: ['C9'], reason: 'No.' } },
      'no candidate C9',
    ],
  ])('sends back %s', async (_, turn, message) => {
    const { model, vars } = await run([turn, answer]);
    expect(model.prompts[1]).toContain(message);
    expect(vars).toMatchObject({ anomalies: [], dismissed: [] });
  });

  it.each([
    ['a wrong line', { line: 7 }, 101],
    ['a later one of several', { evidence: 'done', line: 40 }, 40],
    ['a quote of two lines', { evidence: 'is cold\n  while' }, 102],
  ])('finds the line of the evidence, given %s', async (_, params, line) => {
    expect((await run([record(params), answer])).vars.anomalies).toMatchObject([{ line }]);
  });

  it('records a finding once, and does not let a wrong id hide another candidate', async () => {
    const result = await run([record(), record({ severity: 'low', candidate: 'C2' }), answer]);
    expect(result.vars.anomalies).toMatchObject([{ severity: 'low', candidate: 'C1' }]);
    expect(result.answer).toMatch(/Candidates not reviewed.*cache is cold/s);
  });

  it('confirms candidates by id, several at once, and quotes a line by its number', async () => {
    const confirm = { action: 'confirm_candidates', params: { ids: ['C1', 'c2'] } };
    const own = record({ type: 'slow_job', evidence: undefined, line: 7 });
    const { vars, answer: report } = await run([confirm, own, answer]);
    expect(vars.anomalies).toMatchObject([
      { candidate: 'C1', severity: 'high', evidence: log[100] },
      { candidate: 'C2', severity: 'low', evidence: log[101] },
      { type: 'slow_job', line: 7, evidence: log[6] },
    ]);
    expect(report).not.toContain('not reviewed');
  });

  it('is not told to answer while candidates are open, whatever a judge would say', async () => {
    const confirm = { action: 'confirm_candidates', params: { ids: ['C1', 'C2'] } };
    const turns = [...wander.slice(0, 3), confirm, ...wander.slice(3, 5), answer];
    const { model, eventsOf } = await run(turns, { forge: { verify_goal: { met: true, reason: 'Enough.' } } });
    expect(eventsOf('verification').map(({ met }) => met)).toEqual([false, true]);
    expect(model.prompts[3]).toContain('Still to confirm or dismiss: C1, C2.');
    expect(model.prompts.findIndex((prompt) => prompt.includes('Give your answer now'))).toBe(6);
  });

  it('asks no judge about turns that each settle a candidate', async () => {
    const lines = ['disk', 'cache', 'queue', 'mail', 'index'].map((name) => app(`ERROR ${name} broke`));
    const turns = times(5, (index) => ({ action: 'confirm_candidates', params: { ids: [`C${index + 1}`] } }));
    const { vars, eventsOf } = await run([...turns, answer], { lines });
    expect([vars.anomalies.length, eventsOf('spin')]).toEqual([5, []]);
  });

  it('groups a search by a field, and excludes', async () => {
    const lines = times(30, (at) => access(at % 3 ? '/cart' : '/health', { ip: `192.0.2.${at % 2}`, at: at * 4 }));
    const turns = [
      search('GET', { exclude: 'health', group_by: 'source' }),
      search('.', { group_by: 'minute' }),
      search('GET', { exclude: 'cart' }),
      answer,
    ];
    const [, sources, minutes, plain] = (await run(turns, { lines })).eventsOf('op').map(({ feedback }) => feedback);
    expect(sources).toBe('20 matching records, with 2 values of source:\n10 × 192.0.2.1\n10 × 192.0.2.0');
    expect(minutes).toContain('15 × 14/Mar/2025:10:00\n15 × 14/Mar/2025:10:01');
    expect(plain).toMatch(/^10 matching lines/);
  });

  it('groups by the template of a message, or by a capture, which shows no secret', async () => {
    const lines = [
      ...['ann', 'bob', 'bob'].map((user, at) => sshd(`Failed password for invalid user ${user} from 192.0.2.1`, at)),
      sshd('message repeated 5 times: [ Failed password for invalid user bob from 192.0.2.1]'),
      sshd('sent token=k9Xw2LmQ7pRt55aZ'),
    ];
    const by = (group_by, pattern) => search(pattern, { group_by });
    const turns = [
      by('message', ': Failed'),
      by('capture', 'user'),
      by('capture', 'user (\\S+)'),
      by('capture', 'token=(\\S+)'),
      answer,
    ];
    const { eventsOf } = await run(turns, { lines });
    const [, messages, users, tokens] = eventsOf('op').map(({ feedback }) => feedback);
    expect(messages).toMatch(/\n3 × sshd: Failed password for invalid user # from #$/);
    expect(eventsOf('retry')).toMatchObject([{ reason: expect.stringContaining('in parentheses') }]);
    expect(users).toMatch(/\n3 × bob \(7 with the repeats that lines report\)\n1 × ann$/);
    expect(tokens).toMatch(/\n1 × \[masked\]$/);
  });

  it('searches every file, and reads the one that is named', async () => {
    const readOther = { action: 'read_lines', params: { from: 1, to: 1, file: 'db.log' } };
    const model = scriptedModel([search('cold'), read(1, 1), readOther, answer], { forge });
    await analyze(log, { model, others: [textAttachment('db.log', app('INFO cold start'))] });
    expect(model.prompts[1]).toMatch(/test.log:102: .*db.log:1: /s);
    expect(model.prompts[2]).toContain('Name the file');
    expect(model.prompts[3]).toContain(`\n1: ${app('INFO cold start')}`);
  });

  it.each([
    ['attached', (lines) => [lines, '']],
    ['pasted', (lines) => [undefined, lines.join('\n')]],
  ])('shows no secret of a log that is %s to the model, or in the report', async (_, give) => {
    const lines = [app('ERROR no link to postgres://shop:tulip-garden@db/shop'), app('sent token=k9Xw2LmQ7pRt55aZ')];
    const quote = record({ evidence: 'sent token=[masked]' });
    const turns = [search('.'), search('.', { group_by: 'message' }), read(1, 2), quote, answer];
    const model = scriptedModel(turns, { forge });
    const [attached, input] = give(lines);
    const { vars, eventsOf } = await analyze(attached, { model, input });
    expect(vars.anomalies).toMatchObject([{ line: 2 }]);
    expect(JSON.stringify([model.requests, vars, eventsOf('artifact')])).not.toMatch(/tulip|LmQ/);
  });

  it('masks the secret columns of a table in what it reads', async () => {
    const lines = ['time,level,password,message', '2025-03-14 10:00:00,error,tulip-garden,account is locked'];
    const { model } = await run([search('locked'), read(2, 2), answer], { lines });
    expect(model.prompts[2]).toContain('2: 2025-03-14 10:00:00,error,[masked],account');
    expect(model.prompts.join()).not.toContain('tulip');
  });

  it('bounds what a search and a read return', async () => {
    const lines = [...log, `${'a'.repeat(90_000)}!needle`];
    const turns = [search('job', { from: 11 }), search('^(a+)+b|needle'), read(1, 104), answer];
    const [, many, long, window] = (await run(turns, { lines })).eventsOf('op').map(({ feedback }) => feedback);
    expect(many).toMatch(/^90 matching lines. The first 20:\n11: (?:.*\n){19}30: .*$/);
    expect(long).toMatch(/^1 matching line:\n104: a{293}!needle$/);
    expect(window).toContain('(Stopped before line 61.)');
  });

  it("keeps the model's quotes of the log inert, in the answer's stream too", async () => {
    const bait = '<img src=x> ![a](http://a.example/?leak) http://a.example \x1b[2J';
    const result = await run([record({ type: '<b>[a](b)', explanation: bait }), { answer: bait }]);
    expect(result.answer).toContain('a.example');
    expect(liveParts(result.answer)).toEqual([]);
    expect(result.streamed('re-act-loop-answer-payload')).toBe(result.answer);
  });

  it.each([
    ['says that nothing was found', { answer: 'Nothing was found.' }],
    ['fails', new ModelError('fatal', 'Gone.')],
  ])('writes an unfinished report itself when the model %s', async (_, reply) => {
    const result = await run(wander, { forge: { write_report: reply } });
    expect(result.answer).toContain('it says nothing about the health of this log');
    expect(result.answer).not.toContain('Nothing was found');
  });

  it('keeps its findings in an outage, and stays failed', async () => {
    const result = await run([record(), new ModelError('fatal', 'Gone.')]);
    expect(result).toMatchObject({ status: 'failed', reason: 'model_error' });
    expect(result.answer).toMatch(/incomplete.*A tautology.*Candidates not reviewed/s);
    expect(result.model.forgePrompts('write_report')).toEqual([]);
  });

  it('fits a pasted log that is larger than the context', async () => {
    const model = scriptedModel([record(), answer], { contextTokens: 8000 });
    const input = [...times(5000, (at) => app('INFO ok', at)), ...log].join('\n');
    expect((await analyze(undefined, { model, input })).vars.anomalies).toMatchObject([{ line: 5101 }]);
  });
});
