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

const ECHO =
  /pam_\w{1,12}\([^)]{1,40}\): authentication failure|PAM \d{1,3} more authentication fail|^Invalid user |^Failed none for |^PAM: Authentication fail|Too many authentication failures|^(?:Connection (?:closed|reset) by|Disconnected from) authenticating user /;
/** Cheap, and true of every message that the patterns below match. */
const SUBJECT =
  /log[ _-]?[io]n|logged|sign(?:ed)?[ _-]?in|auth|pass|credential|user|publickey|keyboard|anmeld|kennwort|connexion|sesi[oó]n|contraseña|senha|вход|парол|登[录錄入陆]|认证|密码|ログイン|認証|로그인/i;
const LOGIN = '(?:log[ _-]?[io]n|sign[ _-]?in|auth(?:enticat(?:e|ion|or))?)(?![a-z])';
const FAILURE = anyOf(
  // "Failed password", "invalid login", "wrong email or password"
  String.raw`(?<![a-z])(?:fail(?:ed)?|unsuccessful|invalid|incorrect|wrong|bad|rejected)[ _.-](?:\w{1,12}[ _]){0,2}(?:${LOGIN}|pass(?:word|phrase)|credentials|keyboard-interactive)`,
  // "login failed", "LOGIN_ERROR", "authentication for bob from 192.0.2.1 was denied"
  String.raw`${LOGIN}(?:[ _.-]error\b|.{0,90}?(?<![a-z])(?:fail(?:ed|ure)?|denied|rejected|refused|unsuccessful|incorrect)\b)`,
  'password (?:mismatch|(?:is |was )?(?:incorrect|wrong|invalid)|did not match|check failed|verification failed)|access denied for user|AH01618: user |log[io]n.{0,90}success=(?:false|0|no)',
  'anmeldung.{0,60}fehlgeschlagen|fehlgeschlagene anmeld|falsches (?:pass|kenn)wort|échec (?:de (?:la )?|d.)(?:connexion (?:de l|pour)|authenti)|mot de passe incorrect',
  'sesión fallid|contraseña incorrecta|senha (?:incorreta|inválida)|falha (?:no|de) login|неверный пароль|неудачн.{0,20}вход',
  '(?:登[录錄入陆]|认证)失[败敗]|密码(?:错误|不正确)|(?:ログイン|認証)に?失敗|로그인 실패',
);
/** Nothing failed, or what failed was the service and not the password. */
const NO_REFUSAL =
  /\b(?:0|no) (?:failed|log[io]n|auth|fail)|fail(?:ed|ure)s?(?: \w{1,12})?"?[=:] ?(?:0|false)\b|time(?:d )?out|unavailable|connection refused/i;
const SUCCESS = anyOf(
  String.raw`\baccepted (?:password|publickey|keyboard)|${LOGIN}(?:[ _.-]ok\b|.{0,40}?(?<![a-z])succe(?!\w*"?[=:] ?(?:false|0|no)))|successful(?:ly)? (?:log|auth|sign)`,
  String.raw`(?<!not )\b(?:logged|signed) [io]n\b|-login: Login: |anmeldung.{0,60}erfolgreich|登[录錄入陆]成功|ログインに?成功`,
);
const LOGIN_PATH =
  /^POST [^?]{0,200}\/(?:log[_-]?[io]n|sign[_-]?in|auth|authenticate|sessions?|token)(?:\.\w{1,5})?\/?(?:$|[? ])/i;
/** WordPress answers a wrong password with 200. */
const WORDPRESS = /^POST [^?]{0,200}\/(?:wp-login|xmlrpc)\.php/;

export function loginSignOf({ message, request = '', status }: Entry): LoginSign | undefined {
  if (SUBJECT.test(message)) {
    if (ECHO.test(message)) return 'echo';
    // Audit logs name their events in camel case: UserLoginFailed.
    const words = message.slice(0, 1000).replace(/([a-z])(?=[A-Z][a-z])/g, '$1 ');
    const [failure, success] = [endOf(FAILURE, words), endOf(SUCCESS, words)];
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

/** syslog folds equal lines into "message repeated 5 times". */
export function repeatsIn(message: string): number {
  return Number(/message repeated ([1-9]\d{0,5}) times/.exec(message)?.[1] ?? 1);
}
