import type { Entry } from '../read/entry.js';

/**
 * - `failure`: a login was refused.
 * - `echo`: a second line that sshd or PAM writes about an attempt. It counts only where failures aren't logged.
 * - `challenge`: HTTP that may be a refused login, or just an expired token.
 * - `success`: a login was accepted.
 * - `served`: any other request that worked.
 */
export type LoginSign = 'failure' | 'echo' | 'challenge' | 'success' | 'served';

const anyOf = (...sources: readonly string[]): RegExp => new RegExp(sources.join('|'), 'i');

/** Each form is written at most once for an attempt, but one attempt may get a line of every form. */
const ECHOES = {
  pam: /pam_\w{1,12}\([^)]{1,40}\): authentication failure|authentication failure; logname=|PAM \d{1,3} more authentication fail/,
  user: /^(?:Invalid|Illegal) user |^User .{1,200} not allowed because |^(?:Connection (?:closed|reset) by|Disconnected from) authenticating user /,
  detail:
    /^Failed none for |^PAM: (?:Authentication fail|User not known)|^disconnect from .* auth=0\/|Too many authentication failures|^maximum authentication attempts exceeded|^Received disconnect from .*Auth fail|^Password does not match for user "|\b(?:passwd(?:-file)?|pam|sql|ldap)\([^)]{1,300}\): (?:[Uu]nknown user|Password mismatch|pam_authenticate)/,
};
export type EchoForm = keyof typeof ECHOES;
const ECHO = new RegExp(
  Object.values(ECHOES)
    .map(({ source }) => source)
    .join('|'),
);

/** Cheap, and true of every message that the patterns below match. */
const SUBJECT =
  /log[ _-]?[io]n|logged|sign(?:ed)?[ _-]?in|auth|pass|credential|user|publickey|keyboard|registration from|failed su|err=49|anmeld|kennwort|connexion|sesi[oó]n|contraseña|senha|вход|парол|登[录錄入陆]|认证|密码|ログイン|認証|로그인/i;
/** Also cheap, and also true of them all: most lines about users tell of neither a refusal nor a success. */
const VERDICT =
  /fail|succe|invalid|incorrect|wrong|bad|reject|den[iy]|refus|err|not|n't|unable|unknown|exist|no such|mismatch|530|accept|ok\b|logged|signed|-login: |fehl|falsch|erfolg|fall?[hi]|[\u0080-\uffff]/i;
const LOGIN = '(?:log[ _-]?[io]ns?|sign[ _-]?ins?|auth(?:enticat(?:e|ion|or))?)(?![a-z])';
/** After one of these, "login" only says which page, service or system call is meant. */
const MACHINERY =
  '(?:page|form|screen|window|template|service|server|daemon|manager|module|plugin|provider|backend|database|db|cache|config(?:uration)?|script|shell|health|query|redirect|reset|change|results|init\\w{0,12}|setup|startup|sync|refresh|ch(?:dir|root|own|mod)|mkdir|open|read|write|exec\\w{0,3}|fork|set[ug]id|mount)(?![a-z])';
const FAILURE = anyOf(
  // "Failed password", "invalid login" and "wrong email or password", but not "failed to load login".
  String.raw`(?<![a-z])(?:fail(?:ed)?|unsuccessful|invalid|incorrect|wrong|bad|rejected|non-?existent)[ _./-](?:to (?:verify |validate |check )?|(?:(?!to )\w{1,12}[ _/-]){0,2})(?:${LOGIN}|pass(?:word|phrase)|credentials|keyboard-interactive)(?![ _-]${MACHINERY})`,
  String.raw`${LOGIN}[ _.-]error\b|(?:could not|couldn't|unable to|cannot) (?:authenticate|log ?in)\b|\b(?:badlogin|wrongpass)\b`,
  `password (?:mismatch|(?:is |was )?(?:incorrect|wrong|invalid)|(?:did|does) ?n[o']t match|check failed|verification failed)|access denied for user|log[io]n.{0,90}success=(?:false|0|no)`,
  // An unknown name is a refused login only where someone was logging in.
  String.raw`${LOGIN}.{0,90}(?:unknown|non-?existent|no such) user|(?:unknown|non-?existent|no such) user.{0,90}${LOGIN}|\bUSER \S{1,80}: no such user|\buser .{0,80}not found(?:: /| in "/)`,
  // These are the words of su, phpMyAdmin, Asterisk, OpenLDAP and FTP servers.
  String.raw`\bfailed su\b|\buser denied: |registration from .{1,200} failed for|tag=97 err=49|\bPASS \S{1,20} 530\b`,
  'anmeldung.{0,60}fehlgeschlagen|fehlgeschlagene anmeld|falsches (?:pass|kenn)wort|échec (?:de (?:la )?|d.)(?:connexion (?:de l|pour)|authenti)|mot de passe incorrect',
  'sesión fallid|contraseña incorrecta|senha (?:incorreta|inválida)|falha (?:no|de) login|неверный пароль|неудачн.{0,20}вход',
  '(?:登[录錄入陆]|认证)失[败敗]|密码(?:错误|不正确)|(?:ログイン|認証)に?失敗|로그인 실패',
);
/** Nothing failed, or what failed was the service and not the password. */
const NO_REFUSAL =
  /\b(?:0|(?<!\d )no) (?:failed|log[io]n|auth|fail)|fail(?:ed|ure)s?(?: \w{1,12})?"?[=:] ?(?:0|false)\b|time(?:d )?out|unavailable|connection refused|no such file|no space left/i;
const SUCCESS = anyOf(
  String.raw`\baccepted (?:password|publickey|keyboard)|${LOGIN}[ _.-]ok\b|successful(?:ly)? (?:log|auth|sign)`,
  String.raw`(?<!not )\b(?:logged|signed) [io]n\b|-login: Login: |\bOK LOGIN: |anmeldung.{0,60}erfolgreich|登[录錄入陆]成功|ログインに?成功`,
);
/** "login failed", "authentication for bob from 192.0.2.1 was denied". The words between are captured. */
const verdictOn = (verdict: string): RegExp => new RegExp(`${LOGIN}(?=(.{0,90}?)(?<![a-z])(${verdict}))`, 'gi');
const LATER_FAILURE = verdictOn(String.raw`(?:fail(?:ed|ures?)?|denied|rejected|refused|unsuccessful|incorrect)\b`);
const LATER_SUCCESS = verdictOn(String.raw`succe(?!\w*"?[=:] ?(?:false|0|no))`);
/** What may stand between a login and its verdict: who, from where and how. */
const CIRCUMSTANCE = new RegExp(
  [
    String.raw`"[^"]*"|'[^']*'|\[[^\]]*\]|(?<!\w)\([^)]*\)|\S+=\S*|\S*[\d@]\S*`,
    String.raw`\b(?:(?:for|from|by|of|with|as|to|into|on|at|via|using|user(?:name)?|account|client|host|ip|the|an?):? +)+[^\s"'[(]*`,
    `(?<![a-z])(?:${LOGIN}|attempts?|request|was|has|is|been|result|status|outcome|event|plain|password|credentials|verification|user)(?![a-z])`,
  ].join('|'),
  'gi',
);
const OTHER_SUBJECT = new RegExp(String.raw`^[ _.-]?${MACHINERY}|\w(?<!audit)\(`, 'i');
const LOGIN_PATH =
  /^POST [^?]{0,200}\/(?:log[_-]?[io]n|sign[_-]?in|auth|authenticate|sessions?|token)(?:\.\w{1,5})?\/?(?:$|[? ])/i;
/** WordPress answers a wrong password with 200. */
const WORDPRESS = /^POST [^?]{0,200}\/(?:wp-login|xmlrpc)\.php/;

export function loginSignOf({ message, request = '', status, source }: Entry): LoginSign | undefined {
  const isOnSubject = SUBJECT.test(message);
  if (isOnSubject && ECHO.test(message)) return 'echo';
  if (isOnSubject && VERDICT.test(message)) {
    // Audit logs name their events in camel case: UserLoginFailed.
    const words = message.slice(0, 1000).replace(/([a-z])(?=[A-Z][a-z])/g, '$1 ');
    const failure = Math.min(endOf(FAILURE, words), endOfVerdict(LATER_FAILURE, words, source));
    const success = Math.min(endOf(SUCCESS, words), endOfVerdict(LATER_SUCCESS, words, source));
    // The first verdict counts: "login ok, after 2 failed attempts".
    if (success < failure) return 'success';
    if (failure < success) return NO_REFUSAL.test(words) ? undefined : 'failure';
  }
  if (status === undefined) return undefined;
  if (LOGIN_PATH.test(request)) {
    if (status === 401 || status === 403) return 'failure';
    return status < 400 ? 'success' : undefined;
  }
  if (status === 401 || (status === 200 && WORDPRESS.test(request))) return 'challenge';
  return status < 400 ? 'served' : undefined;
}

function endOf(pattern: RegExp, message: string): number {
  const match = pattern.exec(message);
  return match ? match.index + match[0].length : Infinity;
}

/** In "LOGIN chdir failed" the verdict is on something else. Beside an address, one unknown word is taken for a user. */
function endOfVerdict(pattern: RegExp, message: string, source: string | undefined): number {
  pattern.lastIndex = 0;
  for (let match = pattern.exec(message); match; match = pattern.exec(message)) {
    const [, between = '', verdict = ''] = match;
    const strangers = between.replace(CIRCUMSTANCE, ' ').match(/\p{L}{2,}/gu)?.length ?? 0;
    if (strangers <= (source ? 1 : 0) && !OTHER_SUBJECT.test(between))
      return pattern.lastIndex + between.length + verdict.length;
  }
  return Infinity;
}

export function echoFormOf(message: string): EchoForm {
  return ECHOES.pam.test(message) ? 'pam' : ECHOES.user.test(message) ? 'user' : 'detail';
}

/** syslog folds equal lines into "message repeated 5 times". */
export function repeatsIn(message: string): number {
  return Number(/message repeated ([1-9]\d{0,5}) times/.exec(message)?.[1] ?? 1);
}

/** PAM, Dovecot and sudo also sum up a connection's attempts in one line. */
export function attemptsIn(message: string): number {
  const summed = /(?:^PAM |\(auth failed, | : )([1-9]\d?) (?:more auth|attempts|incorrect password)/.exec(message);
  return repeatsIn(message) * Number(summed?.[1] ?? 1);
}
