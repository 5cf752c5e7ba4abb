import { describe, expect, it } from 'vitest';
import { access, app, clock, failedLogin, scan, sshd, times } from './logs.js';

const accepted = (ip, at) => sshd(`Accepted password for root from ${ip} port 22 ssh2`, at);
const word = (index) => index.toString(26).replace(/\d/g, (digit) => 'qrstuvwxyz'[digit]);

describe('formats', () => {
  it.each([
    ['log4j', '2025-03-14 10:00:00,123 [main] ERROR a.B - lost 192.0.2.1', '2025-03-14 10:00:00'],
    ['nginx error', '2025/03/14 10:00:00 [error] 7#7: lost, client: 192.0.2.1, server: a', '2025/03/14 10:00:00'],
    [
      'Apache error',
      '[Fri Mar 14 10:00:00.123 2025] [core:error] [client 192.0.2.1:80] lost',
      'Fri Mar 14 10:00:00.123 2025',
    ],
    ['access', access('/a', { ip: '192.0.2.1', status: 502 }), '14/Mar/2025:10:00:00'],
    ['syslog', 'Mar  4 10:00:00 host app[1]: error: lost 192.0.2.1', 'Mar  4 10:00:00'],
    ['RFC 5424', '<11>1 2025-03-14T10:00:00Z host app - - - lost 192.0.2.1', '2025-03-14T10:00:00'],
    [
      'journald',
      '{"__REALTIME_TIMESTAMP":"1741946400000000","PRIORITY":"3","MESSAGE":"lost 192.0.2.1"}',
      '2025-03-14T10:00:00Z',
    ],
    ['no-break spaces', app('ERROR lost 192.0.2.1').replaceAll(' ', '\u00a0'), '2025-03-14 10:00:00'],
    ['logfmt', 'ts=2025-03-14T10:00:00Z level=error msg="lost" ip=192.0.2.1', '2025-03-14T10:00:00'],
    ['colours', '2025-03-14 10:00:00 \x1b[31mERROR\x1b[0m lost 192.0.2.1', '2025-03-14 10:00:00'],
    [
      'JSON',
      '{"@timestamp":"2025-03-14T10:00:00Z","level":"ERROR","message":"lost","client_ip":"192.0.2.1"}',
      '2025-03-14T10:00:00',
    ],
    [
      'pino',
      '{"level":50,"time":1741946400000,"msg":"lost","req":{"remoteAddress":"192.0.2.1"}}',
      '2025-03-14T10:00:00Z',
    ],
    [
      'Docker',
      '{"log":"ERROR lost 192.0.2.1\\n","stream":"stderr","time":"2025-03-14T10:00:00.1Z"}',
      '2025-03-14T10:00:00',
    ],
  ])('gives the time, level and source of %s', async (_, line, time) => {
    expect(await scan([line])).toMatchObject({
      span: { from: time, to: time },
      levels: [{ level: 'error', count: 1 }],
      sources: [{ source: '192.0.2.1', count: 1 }],
      candidates: [{ type: 'error', severity: 'low' }],
    });
  });

  it('orders times across a new year that syslog does not name', async () => {
    const { span } = await scan(['Dec 31 23:59:00 host a: b', 'Jan  1 00:01:00 host a: b']);
    expect(span).toEqual({ from: 'Dec 31 23:59:00', to: 'Jan  1 00:01:00' });
  });

  it('groups lines that differ only in numbers and ids', async () => {
    const lines = times(20, (index) =>
      app(`INFO job ${crypto.randomUUID()} took ${index}ms on 192.0.2.${index}`, index),
    );
    expect((await scan(lines)).patterns).toEqual([{ pattern: 'job # took #ms on #', count: 20, line: 1 }]);
  });
});

describe('logins', () => {
  it('counts an attempt once, though sshd writes three lines about it', async () => {
    const lines = times(12, (at) => [
      sshd('Invalid user a from 203.0.113.5', at),
      sshd('pam_unix(sshd:auth): authentication failure; rhost=203.0.113.5', at),
      failedLogin('203.0.113.5', at),
    ]);
    expect((await scan(lines.flat())).candidates).toMatchObject([
      { type: 'brute_force', severity: 'high', count: 12, source: '203.0.113.5' },
    ]);
  });

  it.each([
    ['IPv6', (at) => failedLogin('2001:db8::7', at), '2001:db8::7'],
    [
      'a forged address',
      (at) => sshd('Failed password for x from 192.0.2.1 from 203.0.113.5 port 1', at),
      '203.0.113.5',
    ],
    ['a server without passwords', (at) => sshd('Invalid user a from 203.0.113.5', at), '203.0.113.5'],
    ['HTTP', (at) => access('/api/login', { method: 'POST', status: 401, at }), '198.51.100.7'],
    ['JSON', () => '{"level":"warn","msg":"login failed","ip":"203.0.113.5"}', '203.0.113.5'],
  ])('finds the source of guessing with %s', async (_, line, source) => {
    expect((await scan(times(30, line))).candidates).toMatchObject([{ type: 'brute_force', severity: 'high', source }]);
  });

  it('puts a login after the guessing first', async () => {
    const { candidates } = await scan([
      ...times(10, (at) => failedLogin('203.0.113.5', at)),
      accepted('203.0.113.5', 11),
    ]);
    expect(candidates[0]).toMatchObject({ type: 'login_after_failures', severity: 'high', line: 11 });
  });

  it('ignores typing mistakes and expired tokens, however many', async () => {
    const typos = times(60, (at) => [failedLogin('192.0.2.1', at), accepted('192.0.2.1', at)]);
    const tokens = times(60, (at) => [access('/api/me', { status: 401, at }), access('/api/me', { at })]);
    expect((await scan([...typos, ...tokens].flat())).candidates).toEqual([]);
  });

  it('sees guessing that is spread over many sources', async () => {
    const { candidates } = await scan(times(200, (at) => failedLogin(`203.0.113.${at}`, at)));
    expect(candidates).toMatchObject([{ type: 'brute_force', count: 200 }]);
  });
});

describe('faults', () => {
  const calm = times(1000, (at) => app('INFO ok', at));

  it('tells a burst from the same errors spread out', async () => {
    const errors = (gap) => times(20, (index) => app(`ERROR order ${index} failed`, index * gap));
    expect((await scan([...calm, ...errors(1)])).candidates).toMatchObject([
      { type: 'error_burst', severity: 'medium', count: 20 },
    ]);
    expect((await scan([...calm, ...errors(600)])).candidates).toMatchObject([{ type: 'error', severity: 'low' }]);
  });

  it('sees a burst of different errors', async () => {
    const { candidates } = await scan([...calm, ...times(30, (index) => app(`ERROR ${word(index)} is down`, index))]);
    expect(candidates[0]).toMatchObject({ type: 'error_burst', detail: expect.stringContaining('30 within 1 min') });
    expect(candidates.map(({ count }) => count)).toEqual([22, 1, 1, 1, 1, 1, 1, 1, 1]);
  });

  it.each([
    [
      'Java',
      'java.io.IOException: disk',
      [
        'java.lang.IllegalStateException: no',
        '\tat a.B.c(B.java:1)',
        'Caused by: java.io.IOException: disk',
        '\t... 3 more',
      ],
    ],
    [
      'Python',
      'KeyError: 1',
      ['Traceback (most recent call last):', '  File "a.py", line 1', '    log(ERROR, a[1])', 'KeyError: 1'],
    ],
  ])('counts a %s stack trace once, and names its cause', async (_, cause, trace) => {
    const { candidates } = await scan(times(3, (at) => [app('ERROR request failed', at), ...trace]).flat());
    expect(candidates).toMatchObject([{ count: 3, line: 1, detail: expect.stringContaining(cause) }]);
  });

  it.each([
    [app('FATAL cannot open the database'), 'high'],
    ['PHP Fatal error:  Allowed memory size exhausted', 'high'],
    ['panic: runtime error: index out of range', 'high'],
    [`Mar 14 ${clock(0)} host kernel: Out of memory: Killed process 9 (java)`, 'high'],
    [sshd('fatal: Write failed: Connection reset by peer [preauth]'), 'low'],
    [app('[7] FATAL:  terminating connection due to administrator command'), 'low'],
  ])('rates %s as %s', async (line, severity) => {
    expect((await scan([line])).candidates).toMatchObject([{ severity }]);
  });
});

it('keeps the digest small and the frequent things in it, among endless distinct ones', async () => {
  const lines = times(30_000, (index) =>
    index % 10
      ? app(`ERROR ${word(index)} lost 10.${index >> 16}.${(index >> 8) & 255}.${index & 255}`)
      : failedLogin('203.0.113.5'),
  );
  const digest = await scan(lines);
  expect(digest).toMatchObject({ exact: false, lines: 30_000, levels: [{ level: 'error', count: 27_000 }] });
  expect(digest.sources[0]).toEqual({ source: '203.0.113.5', count: 3000 });
  expect(JSON.stringify(digest).length).toBeLessThan(6000);
});
