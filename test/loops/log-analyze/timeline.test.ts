import { describe, expect, it } from 'vitest';
import { scanLogs } from '../../../loops/log-analyze/scan/scan.js';
import { textAttachment } from '../../../loops/shared/text.js';
import { analyze, app, clock, failedLogin, scan, sshd, times } from './logs.js';

const scanFiles = (files) =>
  scanLogs(Object.entries(files).map(([name, lines]) => textAttachment(name, lines.join('\n'))));
const guesses = times(12, (at) => failedLogin('203.0.113.5', at));
const login = (at) => sshd('Accepted password for root from 203.0.113.5 port 22 ssh2', at);
const word = (index) => index.toString(26).replace(/\d/g, (digit) => 'qrstuvwxyz'[digit]);
const typesOf = ({ candidates }) => candidates.map(({ type }) => type);

describe('one timeline', () => {
  it('follows guessing into the next rotated file, which comes first', async () => {
    const { candidates } = await scanFiles({ 'auth.log': [login(20)], 'auth.log.1': guesses });
    expect(candidates).toMatchObject([
      { type: 'login_after_failures', file: 'auth.log', line: 1 },
      { type: 'brute_force', file: 'auth.log.1', count: 12 },
    ]);
  });

  it('goes by time where the newest record comes first', async () => {
    expect(typesOf(await scan([...guesses, login(20)].reverse()))).toEqual(['login_after_failures', 'brute_force']);
    expect(typesOf(await scan([login(-20), ...guesses].reverse()))).toEqual(['brute_force']);
  });

  it('orders files across time zones, and gives syslog the year and the zone of the others', async () => {
    const { span } = await scanFiles({
      syslog: ['Mar 14 11:30:00 host a: b'],
      berlin: ['2025-03-14T11:00:00+01:00 INFO a'],
      utc: ['2025-03-14T10:45:00Z INFO a'],
    });
    expect(span).toEqual({ from: '2025-03-14T11:00:00 +01:00', to: '2025-03-14T10:45:00' });
  });

  it('tells two files of one name apart', async () => {
    const logs = ['ERROR disk is slow', 'FATAL disk is gone'].map((line) => textAttachment('0.log', app(line)));
    const { vars } = await analyze([], { others: logs });
    expect(vars.anomalies.map(({ file }) => file)).toEqual(['0.log (3)', '0.log']);
  });
});

describe('records', () => {
  it('are found in a document on one very long line', async () => {
    const records = times(3000, (at) => ({ level: at === 2500 ? 'fatal' : 'info', message: `row "${at}" [{` }));
    const { reading, candidates } = await scan([JSON.stringify({ Records: records })]);
    expect(reading).toMatchObject({ records: 3000, withLevel: 3000 });
    expect(candidates).toMatchObject([{ type: 'fatal', evidence: JSON.stringify(records[2500]) }]);
  });

  it('are not lost behind a quote that never closes', async () => {
    const rows = ['time,level,message', '2025-03-14 10:00:00,info,"half', '2025-03-14 10:00:01,fatal,disk is gone'];
    expect(typesOf(await scan(rows))).toEqual(['fatal']);
  });
});

describe('what no rule knows', () => {
  const stamped = (text, at) => `2025-03-14 ${clock(at)} ${text}`;

  it('gets no verdict, and its rare and bursting messages are shown', async () => {
    const { answer, vars } = await analyze([
      ...times(3000, (at) => stamped(`tilaus ${at} toimitettu asiakkaalle ${word(at)} ajallaan`, at)),
      ...times(40, (at) => stamped(`varasto ${at} ei vastaa`, 3000 + at)),
      stamped('tietokanta on tuhoutunut', 3050),
    ]);
    expect(vars.digest.reading).toMatchObject({ records: 3041, withTime: 3041, withLevel: 0, templates: 3 });
    expect(answer).toMatch(/No verdict.*3,041 had a time, 0 a level and 0 a status/s);
    expect(answer).toMatch(/`varasto 0 ei vastaa`: 40 like it.*burst of 40.*`tietokanta on tuhoutunut`: once/s);
    expect(answer).not.toContain('stand out');
  });

  it('keeps a rare fatal message among many common ones', async () => {
    const common = times(2000, (at) => app(`FATAL ${word(at % 40)} stopped`, at));
    const { candidates } = await scan(common.toSpliced(1000, 0, app('FATAL the ledger is corrupt')));
    expect(candidates).toContainEqual(expect.objectContaining({ line: 1001, count: 1 }));
    expect(candidates.reduce((sum, { count }) => sum + count, 0)).toBe(2001);
  });
});
