import type { Entry } from './entry.js';

/**
 * - `failure`: a login was refused.
 * - `echo`: a second line that sshd or PAM writes about an attempt. It counts only where failures aren't logged.
 * - `challenge`: HTTP that may be a refused login, or just an expired token.
 * - `success`: a login was accepted.
 * - `served`: any other request that worked.
 */
export type LoginSign = 'failure' | 'echo' | 'challenge' | 'success' | 'served';

const ECHO =
  /pam_\w{1,12}\([^)]{1,40}\): authentication failure|PAM \d{1,3} more authentication fail|: Invalid user |error: PAM: Authentication fail/;
const FAILURE =
  /\bfailed (?:password|keyboard-interactive|(?:to )?log[ _-]?(?:in|on)\b|sign[ -]?in\b|auth)|(?:log[io]n|sign-?in|auth(?:entication)?)(?: attempt)?[ _.-]fail(?:ed|ure)\b|(?:invalid|incorrect|wrong|bad) (?:password|credentials|username or password)|password mismatch|access denied for user/i;
const NONE = /\b(?:0|no) (?:failed|log[io]n|auth)|fail(?:ed|ure)s?(?: \w{1,12})?"?[=:] ?(?:0|false)\b/i;
const SUCCESS =
  /\baccepted (?:password|publickey|keyboard)|(?:log[io]n|sign-?in|auth(?:entication)?)[ _.-](?:succe|ok\b)|successful(?:ly)? (?:log|auth)|\blogged in\b(?<!not logged in)/i;
const LOGIN_PATH =
  /^POST [^?]{0,200}\/(?:log[_-]?[io]n|sign[_-]?in|auth|authenticate|sessions?|token)(?:\.\w{1,5})?\/?(?:$|[? ])/i;
/** WordPress answers a wrong password with 200. */
const WORDPRESS = /^POST [^?]{0,200}\/(?:wp-login|xmlrpc)\.php/;

export function loginSignOf({ kind, message, request = '', status }: Entry): LoginSign | undefined {
  if (kind === 'frame') return undefined;
  if (kind !== 'access') {
    if (ECHO.test(message)) return 'echo';
    if (FAILURE.test(message)) return NONE.test(message) ? undefined : 'failure';
    if (SUCCESS.test(message)) return 'success';
  }
  if (status === undefined) return undefined;
  if (LOGIN_PATH.test(request)) {
    if (status === 401 || status === 403) return 'failure';
    return status < 400 ? 'success' : undefined;
  }
  if (status === 401 || (status === 200 && WORDPRESS.test(request))) return 'challenge';
  return status < 400 ? 'served' : undefined;
}

/** syslog folds equal lines into "message repeated 5 times". */
export function repeatsIn(message: string): number {
  return Number(/message repeated ([1-9]\d{0,5}) times/.exec(message)?.[1] ?? 1);
}
