export const LEVELS = ['fatal', 'error', 'warning', 'info', 'debug'] as const;
export type Level = (typeof LEVELS)[number];

const NAMES: Record<Level, string> = {
  fatal:
    'fatal ftl fata panic dpanic emerg emergency alert crit crt critical kritisch critique crítico critico fatale ' +
    'критическая критический критично фатально 致命 致命错误 致命的 严重 严重错误 嚴重 紧急 緊急 崩溃 重大 치명적 심각',
  error:
    'error err erro eror severe fail fehler schwerwiegend erreur grave errore fout fel błąd hata chyba virhe ' +
    'ошибка помилка 错误 錯誤 异常 エラー 오류 에러',
  warning:
    'warning warn wrn warnung avertissement advertencia aviso avviso waarschuwing varning ostrzeżenie uyarı ' +
    'предупреждение внимание 警告 경고',
  info:
    'info inf information informational notice note log normal informationen informations información informação ' +
    'informações informazioni informatie informacja bilgi инфо информация сведения 信息 資訊 消息 提示 通知 情報 정보 ' +
    // What PostgreSQL adds to the line before.
    'statement detail hint context',
  debug: 'debug dbg debu dbug trace trce trc fine finer finest verbose vrb отладка 调试 調試 デバッグ 디버그',
};
const BY_NAME = new Map(LEVELS.flatMap((level) => NAMES[level].split(' ').map((name) => [name, level] as const)));
const BY_LETTER: Record<string, Level> = { F: 'fatal', E: 'error', W: 'warning', I: 'info', D: 'debug', V: 'debug' };

/** How each family of loggers numbers its levels. */
export const SCALES = {
  syslog: (value) => (['fatal', 'fatal', 'fatal', 'error', 'warning', 'info', 'info', 'debug'] as const)[value % 8],
  windows: (value) => (['info', 'fatal', 'error', 'warning', 'info', 'debug'] as const)[value],
  openTelemetry: (value) => (['debug', 'debug', 'info', 'warning', 'error', 'fatal'] as const)[(value - 1) >> 2],
  python: (value) => (['debug', 'debug', 'info', 'warning', 'error', 'fatal'] as const)[Math.floor(value / 10)],
  pino: (value) =>
    ([undefined, 'debug', 'debug', 'info', 'warning', 'error', 'fatal'] as const)[Math.floor(value / 10)],
} satisfies Record<string, (value: number) => Level | undefined>;

/** One letter, as logcat, Ruby, Tornado and Telegraf write it. */
const LETTER =
  /^ {0,6}(?:(?:\d{1,7} {1,6}){2}([FEWIDV]) |([FEWIDV])(?:\/(?=[\w.-]{1,60} *[(:])|! |, (?=\[)|\t| {1,2}(?=[A-Z]{3,9} +\[))|[[<|]([FEWIDV])[\]>| ])/;
const CISCO = /%[A-Z_]{2,20}-([0-7])-[A-Z_]{2,30}:/;
const WORD = /\p{L}+|(?<= )["“'](?=\p{L}+ )/gu;
const SEARCHED_LENGTH = 160;

export function levelNamed(value: string): Level | undefined {
  const plain = value.length > 20 ? undefined : BY_NAME.get(value.toLowerCase());
  if (plain) return plain;
  const name = value.length > 20 ? '' : value.normalize('NFKC').replace(/^[\s[<]+|[\s\].:>]+$/g, '');
  return BY_NAME.get(name.toLowerCase()) ?? (/^[A-Z]\d?$/.test(name) ? BY_LETTER[name.charAt(0)] : undefined);
}

export function levelOfStatus(status: number): Level {
  if (status >= 500) return 'error';
  return status >= 400 ? 'warning' : 'info';
}

/** A level, and where its label ends in the line. */
export type Label = { readonly level: Level; readonly end: number };

/** The label stands before the message, so the search ends where prose begins. */
export function levelIn(text: string): Label | undefined {
  const head = text.slice(0, SEARCHED_LENGTH);
  const letter = LETTER.exec(head);
  const lettered = letter && BY_LETTER[letter[1] ?? letter[2] ?? letter[3] ?? ''];
  if (lettered) return { level: lettered, end: letter[0].length };
  const cisco = CISCO.exec(head);
  if (cisco) return { level: SCALES.syslog(Number(cisco[1])) ?? 'info', end: 0 };
  let plainWords = 0;
  WORD.lastIndex = 0;
  for (let match = WORD.exec(head); match && plainWords <= 2; match = WORD.exec(head)) {
    const { 0: word, index: start } = match;
    const end = WORD.lastIndex;
    if ('"“\''.includes(word) || end === SEARCHED_LENGTH) break;
    const level = BY_NAME.get(word.toLowerCase());
    const before = level ? head.slice(Math.max(0, start - 14), start) : '';
    // The pairs before a level may be the message.
    if (level && isLabel(word, before, head.slice(end, end + 12), level === 'fatal' ? plainWords : 0))
      return { level, end: before.endsWith('="') && head.indexOf('="') < start - 2 ? 0 : end };
    if ((start === 0 || head[start - 1] === ' ') && head[end] === ' ' && head[end + 1] !== ' ') plainWords++;
  }
  return undefined;
}

function isLabel(word: string, before: string, after: string, wordsBefore: number): boolean {
  if (/(?:level|lvl|severity)"?[=:] ?"?$/i.test(before)) return true;
  // "error=nil" and "Fatal: 0" report that nothing went wrong.
  if (/^(?:=|: ?(?:0|none|null|nil|<nil>|false)(?![\w.:]))/i.test(after)) return false;
  if (/(?:(?<![\w.:-])0|\b(?:no|for|to|of|is|as|the)) $/i.test(before)) return false;
  // Whoever logs in chooses the name in "user=<info>".
  if (/=[[<]$/.test(before)) return false;
  const isEnclosed = /[[<:|【] ?$/.test(before) && /^ {0,4}[\]>|】]/.test(after);
  if (isEnclosed) return wordsBefore < 2 || /\| ?$/.test(before);
  const isCell = /(?:^|[,;\t])"?$/.test(before) && /^"?[,;\t|]/.test(after);
  // As syslog daemons write it: `daemon.err`.
  if (isCell || (/\b(?:kern|user|daemon|auth|authpriv|cron|local\d)\.$/.test(before) && after[0] === ' ')) return true;
  const isFirst = /^\W*$|[:\]] +$/.test(before);
  if (wordsBefore > 1 || (/^(?:alert|emergency)$/i.test(word) && !(isFirst && /^ /.test(after)))) return false;
  if (word === word.toUpperCase() && !/(?:[^=]=|[_-])$/.test(before) && /^(?:[\s:：[\]|,!*]|$)/.test(after)) {
    // Scripts without capitals would pass anywhere in a sentence.
    if (word === word.toLowerCase()) return isFirst;
    // In "published FATAL CRASH ON A4" it is one of several words in capitals.
    if (wordsBefore > 0 && /^ [A-Z]{2,}\b/.test(after)) return false;
    return !before.endsWith('/') || after.startsWith(']');
  }
  if ((isFirst || /(?:\d\s{1,8}|PHP )$/.test(before)) && /^(?: error)? ?:\s/.test(after)) return true;
  // A column of its own, among numbers or right after the time.
  if (/\d\w{0,8} +$/.test(before) && /^[A-Z]/.test(word) && /^(?: {2}| 0x|\t)/.test(after)) return true;
  if (before.trim() !== '') return false;
  return (
    /^(?:\t| {2}| [-[|])/.test(after) || (/^(?:info|warn|warning|debug|error|fatal)$/i.test(word) && after[0] === ' ')
  );
}
