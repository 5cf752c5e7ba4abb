// What the fields of a structured record mean together, once each has its role.
import type { Field, Roles } from './fields.js';
import { levelNamed } from './level.js';
import { type Stamp, stampOfValue } from './stamp.js';

/** Windows records these by number alone. */
const WINDOWS_EVENTS: Record<string, string> = {
  1102: 'The audit log was cleared',
  4624: 'Successful logon',
  4625: 'Failed logon',
  4771: 'Failed logon (Kerberos)',
};

export function describeWindowsEvent({ eventId }: Roles, fields: readonly Field[]): string | undefined {
  return eventId && fields.some(isOfWindows) ? WINDOWS_EVENTS[eventId] : undefined;
}

function isOfWindows([name, value]: Field): boolean {
  return (
    /channel|log ?name|provider|source|keywords|computer|logon/i.test(name) && /secur|audit|logon/i.test(name + value)
  );
}

export function outcomeOf({ outcome }: Roles): string | undefined {
  if (outcome === 'true' || outcome === 'false') return outcome === 'true' ? 'succeeded' : 'failed';
  return outcome && levelNamed(outcome) && outcome !== 'fail' ? undefined : outcome;
}

export function stampOf({ date, time }: Roles, guessed: string | undefined): Stamp | undefined {
  const isSplit = date && time && !date.includes(':') && /^\d\d?:/.test(time);
  const value = isSplit ? `${date} ${time}` : (time ?? date ?? guessed);
  return value === undefined ? undefined : stampOfValue(value);
}

export function requestOf({ method, target, query, status, source }: Roles): string | undefined {
  if (target === undefined) return undefined;
  // A path on its own may well be a file's.
  if (!(method ?? status ?? source ?? /[?=]|^[A-Z]+ /.exec(target))) return undefined;
  const url = target.replace(/ HTTP\/[\d.]+$/, '');
  const whole = query && !url.includes('?') && query.includes('=') ? `${url}?${query.replace(/^\?/, '')}` : url;
  return method && !url.startsWith(method) ? `${method} ${whole}` : whole;
}

/** The line that names the root of a stack trace: Python's last, Java's last `Caused by`, else the first. */
export function causeIn(trace: string): string | undefined {
  const lines = trace.split('\n').filter((line) => line.trim() !== '');
  if (lines.some((line) => /^Traceback \(|^\s+File "/.test(line))) return lines.findLast((line) => /^\S/.test(line));
  return (lines.findLast((line) => line.startsWith('Caused by: '))?.slice('Caused by: '.length) ?? lines[0])?.trim();
}
