import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { createRuntime } from 'loopchart';
import { describe, expect, it, vi } from 'vitest';
import { logAnalyze } from '../../../loops/log-analyze/index.js';
import { liveParts } from '../shared/live-parts.js';
import { access, analyze, app, failedLogin, times } from './logs.js';

const sample = readFileSync(new URL('../../../examples/sample.log', import.meta.url), 'utf8');

describe('log_analyze without a model', () => {
  it('reports what the sample holds, through the same actions, and says that no LLM was used', async () => {
    const result = await analyze(sample);
    expect(result.status).toBe('completed');
    expect(result.vars.anomalies.map(({ severity, type, count }) => `${severity} ${type} ${count}`)).toEqual([
      'high login_after_failures 1',
      'high brute_force 12',
      'high sql_injection 2',
      'high fatal 1',
      'medium xss 1',
      'medium path_traversal 1',
      'medium error_burst 11',
      'low error 1',
    ]);
    for (const { line, evidence } of result.vars.anomalies) {
      expect(sample.split('\n')[line - 1]).toContain(evidence);
      expect(result.answer).toContain(evidence);
    }
    expect(result.eventsOf('action').map(({ name }) => name)).toEqual([
      ...times(8, () => 'extract_anomalies'),
      'directly_answer',
    ]);
    expect(result.answer).toContain('No LLM was used');
    expect(result.streamed('re-act-loop-answer-payload')).toBe(result.answer);
    const [{ name, content }] = result.eventsOf('artifact');
    expect([name, content.startsWith(result.answer)]).toEqual(['log-report.md', true]);
    expect([content, result.answer].map((text) => text.includes('Most common patterns'))).toEqual([true, false]);
  });

  it.each([
    ['CRLF', sample.replaceAll('\n', '\r\n')],
    ['a BOM', `\ufeff${sample}`],
    ['UTF-16', Buffer.from(`\ufeff${sample}`, 'utf16le')],
    ['gzip', gzipSync(sample)],
  ])('gives the same report for %s', async (_, bytes) => {
    expect((await analyze(bytes)).answer).toBe((await analyze(sample)).answer);
  });

  it('takes the input as the log when nothing is attached', async () => {
    expect((await analyze(undefined, { input: sample })).vars.anomalies).toEqual(
      (await analyze(sample)).vars.anomalies,
    );
  });

  it('names a file that it could not read, and gives no verdict on the others alone', async () => {
    const others = [{ name: 'wtmp', open: () => new Blob([new Uint8Array(999)]).stream() }];
    const { status, answer } = await analyze(
      times(5, (at) => app('INFO done', at)),
      { others },
    );
    expect(status).toBe('completed');
    expect(answer).toMatch(/No verdict.*`wtmp` was not read.*binary file/s);
  });

  it('records more candidates than it has turns', async () => {
    const payloads = ['../../etc/passwd', '<script>', "1' or '1'='1", ';whoami'];
    const attacks = times(5, (host) => payloads.map((payload) => access(`/?q=${payload}`, { ip: `192.0.2.${host}` })));
    const guesses = times(60, (at) => failedLogin(`203.0.113.${at % 6}`, at));
    const { reason, vars, answer } = await analyze([...attacks.flat(), ...guesses]);
    expect(reason).toBe('exit');
    expect(vars.anomalies).toHaveLength(21);
    expect(answer).not.toContain('not reviewed');
  });

  it('lists what a lower limit left unreviewed', async () => {
    const { status, answer } = await analyze(sample, { loop: logAnalyze.with({ maxIterations: 2 }) });
    expect(status).toBe('completed');
    expect(answer).toMatch(/incomplete.*6 candidates from the scan were not reviewed.*Candidates not reviewed.*UNION/s);
  });

  it('says so when nothing stands out', async () => {
    const { vars, answer } = await analyze(times(50, (at) => app('INFO done, 0 errors', at)));
    expect(vars.anomalies).toEqual([]);
    expect(answer).toContain('No attacks, password guessing or errors stand out in 50 lines.');
  });

  it('keeps hostile text from the log inert', async () => {
    const bait = '``` ` | <img src=x> ![a](http://a.example) www.a.example \x1b]8;;http://a.example\x07 \x1b[2J \u202e';
    const { answer } = await analyze([...times(12, (at) => app(`ERROR ${bait}`, at)), app(`FATAL ${bait}`)]);
    expect(answer).toContain('\\x1b[2J');
    expect(liveParts(answer)).toEqual([]);
  });

  it('fails on a binary file, and says why', async () => {
    const { status, error } = await analyze(Uint8Array.from(times(999, (index) => index % 256)));
    expect([status, error.message]).toEqual(['failed', expect.stringContaining('test.log is a binary file')]);
  });

  it('stops scanning at a cancel', async () => {
    const cancel = vi.fn();
    const pull = (controller) => controller.enqueue(Buffer.from(sample));
    const attachments = [{ name: 'endless', open: () => new ReadableStream({ pull, cancel }) }];
    const run = createRuntime({}).run(logAnalyze, '', { attachments, signal: AbortSignal.timeout(100) });
    expect((await run.result).status).toBe('cancelled');
    await vi.waitFor(() => expect(cancel).toHaveBeenCalledOnce());
  });
});
