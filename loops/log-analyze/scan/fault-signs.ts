import type { Entry } from '../read/entry.js';
import type { LoginSign } from './login-signs.js';

export type FaultSign = 'fatal' | 'error' | 'warning' | 'security';

const CRASH =
  /Out of memory: Kill|OutOfMemoryError|OOMKilled|oom-kill|heap out of memory|\bsegfault at |Segmentation fault|Kernel panic|core[ -]dump(?:ed|')|No space left on device|CrashLoopBackOff|Remounting filesystem read-only|FATAL EXCEPTION|(?<!(?:for|and|on|,) )\bSIG(?:SEGV|ABRT|BUS|ILL)\b(?! handler)|AddressSanitizer: |(?:signal:? |status=)(?:11|6)\b|^(?:Exception in thread "main"|Unhandled exception\.|panic: |fatal error: |thread '.{1,80} panicked at |terminate called )/;
/** Databases and servers call these fatal, but only one connection ends. */
const CONNECTION_ENDED =
  /\[preauth\]|SSL_(?:do_handshake|read|write|shutdown)\(\)|Timeout before authentication|^(?:terminating |canceling |the database system is|connection to client|(?:role|database) "|no pg_hba|unsupported frontend protocol|expected (?:SASL|password) response|could not (?:receive data from|send data to) client)/;
/** For a message with no level. */
const TROUBLE =
  /(?<![\w/.=-])(?:fail(?:ed|ure)|error(?=$| ?[:(]| (?:on|in|while|reading|writing)\b)|(?:could not|couldn't|cannot|can't|unable to) \w|(?:permission|access) denied|connection refused|timed out|corrupt(?:ed|ion)?|crashed|abort(?:ed|ing)|giving up|unreachable|deadlock|unhandled|uncaught|panic serving|i\/o error|ORA-\d{5}|not responding|exception in thread|exited with (?:code|status) [1-9])(?![/=-])|fehlgeschlagen|échoué|falló|falhou|не удалось|失败|失敗|无法|실패/i;
const NO_TROUBLE =
  /\b(?:0|no|zero|without|if|on) (?:\w+ )?(?:fail|error|abort|corrupt|deadlock|timed|unreach|unhandled)|(?:fail\w*|errors?|abort\w*|unreachable) ?[:=] ?(?:0|none|null|nil|<nil>|false)\b|\[preauth\]|(?:失败|失敗)[:： ]*0|0 ?[个件]?(?:失败|失敗)|没有|\bgetaddrinfo\b|\bCMD \(|\bCOMMAND=|^\s*[✓✔+$]/i;
const SECURITY_WARNING =
  /POSSIBLE BREAK-IN ATTEMPT|NOT in sudoers|SYN flooding|HOST IDENTIFICATION HAS CHANGED|audit log was cleared/;

export function faultSignOf(
  { level, message, cause = '' }: Entry,
  login: LoginSign | undefined,
): FaultSign | undefined {
  if (message !== '' && SECURITY_WARNING.test(message)) return 'security';
  if (level === 'debug' || (level === 'info' && !isReportOfCrash(message))) return undefined;
  if (CRASH.test(message) || CRASH.test(cause)) return 'fatal';
  const isLogin = login === 'failure' || login === 'echo' || login === 'challenge';
  if (level === 'fatal') return isLogin || isOfOneConnection(message) ? 'error' : 'fatal';
  if (level === 'error') return 'error';
  if (isLogin) return undefined;
  if (level === 'warning') return 'warning';
  return TROUBLE.test(message) && !NO_TROUBLE.test(message) ? 'error' : undefined;
}

/** A supervisor reports the death of its child as routine. */
function isReportOfCrash(message: string): boolean {
  return /(?:terminated by|exited on|killed by) (?:signal (?:6|9|11)\b|SIG(?:SEGV|ABRT))/.test(message);
}

export function isOfOneConnection(message: string): boolean {
  return CONNECTION_ENDED.test(message.trim().replace(/^\d\w{4}[:,] *"?/, ''));
}

export function securityWarningIn(message: string): string {
  return SECURITY_WARNING.exec(message)?.[0] ?? '';
}
