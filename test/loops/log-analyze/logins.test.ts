import { describe, expect, it } from 'vitest';
import { access, app, clock, failedLogin, scan, sshd, times } from './logs.js';

const IP = '203.0.113.5';
const syslog = (tag, message, at) => `Mar 14 ${clock(at)} host ${tag}[7]: ${message}`;
const pam = (host) => `authentication failure; logname= uid=0 euid=0 tty=ssh ruser= rhost=${host}`;
const guessingIn = ({ candidates }) => candidates.filter(({ type }) => type === 'brute_force');

it('gives a total that its candidates add up to', async () => {
  const attempt = (ip, at) => [
    sshd(`Invalid user a from ${ip}`, at),
    sshd(`Failed none for invalid user a from ${ip} port 1 ssh2`, at),
    sshd(`pam_unix(sshd:auth): ${pam(ip.endsWith('.1') ? 'one.example' : ip)}`, at),
    failedLogin(ip, at),
    sshd(`error: Received disconnect from ${ip}: 3: com.jcraft.jsch.JSchException: Auth fail [preauth]`, at),
  ];
  const lines = [30, 25, 20, 15, 6, 4, 2].flatMap((count, index) =>
    times(count, (at) => attempt(`203.0.113.${index}`, at)).flat(),
  );
  lines.push(sshd('message repeated 5 times: [ Failed password for root from 203.0.113.6 port 1 ssh2]', 40));
  const digest = await scan(lines);
  expect(digest.logins.failed).toBe(107);
  expect(guessingIn(digest).map(({ count }) => count)).toEqual([30, 25, 20, 15, 17]);
});

describe('an attempt counts once', () => {
  it.each([
    ['where only PAM tells of it', (at) => [syslog('sshd(pam_unix)', pam('one.example'), at)], 12],
    [
      'where PAM sums up the rest',
      (at) => [
        sshd(`pam_unix(sshd:auth): ${pam(IP)}`, at),
        sshd(`PAM 2 more authentication failures; rhost=${IP}`, at),
      ],
      36,
    ],
    [
      'where a second line has no address',
      (at) => [
        syslog('klogind', `Authentication failed from ${IP}`, at),
        syslog('klogind', 'Kerberos authentication failed', at),
      ],
      12,
    ],
    [
      'where the application and its web server both tell',
      (at) => [app(`WARN login failed from ${IP}`, at), access('/login', { ip: IP, method: 'POST', status: 401, at })],
      12,
    ],
    [
      'in Dovecot',
      (at) => [
        syslog('dovecot', `auth: passwd-file(a,${IP}): Password mismatch`, at),
        syslog('dovecot', `imap-login: Disconnected (auth failed, 2 attempts in 4 secs): user=<a>, rip=${IP}`, at),
      ],
      24,
    ],
    [
      'in PostgreSQL',
      (at) => [
        app('FATAL:  password authentication failed for user "a"', at),
        app('DETAIL:  Password does not match for user "a".', at),
      ],
      12,
    ],
  ])('%s', async (_, attempt, count) => {
    const digest = await scan(times(12, attempt).flat());
    expect([digest.logins.failed, guessingIn(digest).map((each) => each.count)]).toEqual([count, [count]]);
  });
});

it.each([
  `login attempt for nonexistent user from ${IP}:4000`,
  `Non-existent login as bob from ${IP}`,
  `USER bob: no such user found from ${IP} [${IP}] to 10.0.0.5:21`,
  `user "bob" was not found in "/etc/htpasswd", client: ${IP}`,
  `password doesn't match for /git username: bob, IP: ${IP}`,
  `could not authenticate bob from ${IP}`,
  `user denied: root (mysql-denied) from ${IP}`,
  `Registration from '<sip:1@a.example>' failed for '${IP}' - No matching peer found`,
  `repeated login failures from ${IP}`,
  `User root from ${IP} not allowed because not listed in AllowUsers`,
  `${IP} - 21 PASS *** 530 1326`,
  `${IP} login bob failed`,
  `Disconnected: Inactivity (auth failed, 1 attempts): user=<info>, rip=${IP}`,
  `Login failed for bob from ${IP}. A0002 NO Login failed.`,
  `a.c: Event="InvalidPassword",Severity="Error",LocalAddress="IPV4/UDP/192.0.2.1/5060",RemoteAddress="IPV4/UDP/${IP}/5084"`,
  `Login failed user=bob host=h1.myserver.net [${IP}]`,
  `Host ${IP} failed to authenticate as 'bob'`,
  `disconnect from unknown[${IP}] ehlo=1 auth=0/1 quit=1 commands=2/3`,
])('takes %j for guessing', async (message) => {
  expect(guessingIn(await scan(times(12, (at) => syslog('app', message, at))))).toMatchObject([
    { source: IP, count: 12 },
  ]);
});

it.each([
  'ciod: LOGIN chdir(/home/a) failed: Permission denied',
  'LOGIN chdir failed',
  `LOGIN chdir failed for ${IP}`,
  'Failed to start Login Service.',
  'Failed to load login template',
  'failed to send password reset mail',
  'auth-service health check failed',
  `login page render failed for ${IP}`,
  '[auth] database migration failed',
  `Authentication-Results: mx; dkim=fail from ${IP}`,
  `user 7 not found, for ${IP}`,
  'auth cache warmed successfully',
])('takes %j for no login', async (message) => {
  expect((await scan(times(12, (at) => syslog('app', message, at)))).logins).toMatchObject({ failed: 0, accepted: 0 });
});

it('shows accepted logins, first those of a source that failed, then the rarest', async () => {
  const accepted = (ip, at) => sshd(`Accepted password for root from ${ip} port 22 ssh2`, at);
  const lines = [
    ...times(9, (at) => accepted('192.0.2.1', at)),
    accepted('192.0.2.2', 9),
    failedLogin(IP, 10),
    accepted(IP, 11),
  ];
  expect((await scan(lines)).logins.examples).toMatchObject([
    { source: IP, count: 1, failed: 1, line: 12, evidence: lines[11] },
    { source: '192.0.2.2', failed: 0 },
    { source: '192.0.2.1', count: 9 },
  ]);
});
