import { ModelError } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, it } from 'vitest';
import { liveParts } from '../shared/live-parts.js';
import { access, analyze, app, times } from './logs.js';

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
    expect(result.eventsOf('artifact')).toMatchObject([{ content: result.answer }]);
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
  ])('exits on %j without calling it', async (input, why) => {
    const model = scriptedModel([]);
    expect(await analyze(undefined, { model, input })).toMatchObject({
      status: 'completed',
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
