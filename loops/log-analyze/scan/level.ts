export const LEVELS = ['fatal', 'error', 'warning', 'info', 'debug'] as const;
export type Level = (typeof LEVELS)[number];

const NAMES: Record<Level, string> = {
  fatal: 'fatal|ftl|panic|emerg|emergency|alert|crit|critical',
  error: 'error|err|severe|fail',
  warning: 'warning|warn|wrn',
  info: 'info|inf|information|notice|log',
  debug: 'debug|dbg|trace|fine|verbose',
};
const BY_NAME = new Map(LEVELS.flatMap((level) => NAMES[level].split('|').map((name) => [name, level] as const)));
const BY_SYSLOG_SEVERITY: readonly Level[] = ['fatal', 'fatal', 'fatal', 'error', 'warning', 'info', 'info', 'debug'];
const BY_TENS: readonly Level[] = ['debug', 'debug', 'debug', 'info', 'warning', 'error', 'fatal'];
const BY_LETTER: Record<string, Level> = { F: 'fatal', E: 'error', W: 'warning', I: 'info' };

const WORD = new RegExp(String.raw`\b(?:${Object.values(NAMES).join('|')})\b`, 'gi');
const PREFIX = /^(?:<(\d{1,3})>|([FEWI])\d{4} \d\d:)/;
const SEARCHED_LENGTH = 160;

/** A level's name, or a pino or Bunyan number (10 to 60). */
export function levelNamed(name: string): Level | undefined {
  if (!/^\d{1,2}$/.test(name)) return BY_NAME.get(name.toLowerCase());
  return Number(name) < 10 ? undefined : BY_TENS[Math.floor(Number(name) / 10)];
}

export function levelOfPriority(priority: number): Level | undefined {
  return BY_SYSLOG_SEVERITY[priority % 8];
}

export function levelOfStatus(status: number): Level {
  if (status >= 500) return 'error';
  return status >= 400 ? 'warning' : 'info';
}

/** The first word that is written as a level. In "no error found" or "/error.html", none is. */
export function levelIn(line: string): Level | undefined {
  const head = line.slice(0, SEARCHED_LENGTH);
  const [, priority, letter] = PREFIX.exec(head) ?? [];
  if (priority) return levelOfPriority(Number(priority));
  if (letter) return BY_LETTER[letter];
  WORD.lastIndex = 0;
  for (let match = WORD.exec(head); match; match = WORD.exec(head)) {
    if (isLabel(match[0], head.slice(Math.max(0, match.index - 14), match.index), head.slice(WORD.lastIndex))) {
      return BY_NAME.get(match[0].toLowerCase());
    }
  }
  return undefined;
}

function isLabel(word: string, before: string, after: string): boolean {
  if (/(?:level|lvl|severity)"?[=:] ?"?$/i.test(before)) return true;
  // "error=nil" and "Fatal: 0" report that nothing went wrong.
  if (
    /^(?:=|: ?(?:0|none|null|nil|<nil>|false)(?![\w.:]))/i.test(after) ||
    /\b(?:0|no|for|to|of|is|as|the) $/i.test(before)
  )
    return false;
  if (/[[<:|] ?$/.test(before) && /^ {0,3}[\]>|]/.test(after)) return true;
  if (word === word.toUpperCase() && !/[/=_-]$/.test(before) && /^(?:[\s:\]|,!]|$)/.test(after)) return true;
  if (/^alert$/i.test(word)) return false;
  if (/(?:^|[:\]\dZ]\s{1,8}|PHP )$/.test(before) && /^(?: error)?:\s/.test(after)) return true;
  // A column of its own, right after the time.
  return /:\d\d(?:[.,]\d{1,9})?Z?[\s,]{1,8}$/.test(before) && /^[\s,]/.test(after);
}
