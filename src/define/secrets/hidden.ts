// The `[hidden-1]` masks of a run that is printed or shared. They differ from a loop's own `[masked-1]`, which its
// model has seen.

const HIDDEN = /\[hidden-(\d+)\]/g;
const LEAD_CHARS = 24;
const MAX_NAMED = 10;
/** The longest label of several words that a `redact` is assumed to put in a secret's place. */
const MAX_LABEL_CHARS = 40;

/**
 * The error for an attempt to fork a masked export, or to re-run its steps, without its secrets. Give the values of
 * `[hidden-1]`, `[hidden-2]` and so on in the `secrets` option.
 */
export class MaskedRunError extends Error {
  override readonly name = 'MaskedRunError';
}

export function hiddenMask(number: number): string {
  return `[hidden-${number}]`;
}

export function hasMasks(value: unknown): boolean {
  return JSON.stringify(value ?? null).search(HIDDEN) >= 0;
}

/**
 * Returns a copy with `secrets[0]` in place of `[hidden-1]`, and so on. Throws if a secret is missing, since code would
 * otherwise use the mask as the value.
 */
export function restoreSecrets<Value>(value: Value, secrets: readonly string[] = []): Value {
  const lacking = new Map<number, string>();
  const json = JSON.stringify(value).replace(HIDDEN, (mask, digits: string, at: number, whole: string) => {
    const number = Number(digits);
    const secret = secrets[number - 1];
    if (secret) return JSON.stringify(secret).slice(1, -1);
    const lead = whole.slice(Math.max(0, at - LEAD_CHARS), at).replace(/^.*\\n/, '');
    if (!lacking.has(number)) lacking.set(number, lead + mask);
    return mask;
  });
  if (lacking.size === 0) return JSON.parse(json);
  const places = [...lacking].sort(([a], [b]) => a - b).map(([, place]) => place);
  throw new MaskedRunError(
    `The run was exported with its secrets masked, so it can't go on without them. Give them again in "secrets", in the order of their numbers: ${places.slice(0, MAX_NAMED).join(' | ')}${places.length > MAX_NAMED ? ' and more' : ''}`,
  );
}

/** Whether two texts are the same, apart from the places that one of them has masked. */
export function differOnlyInMasks(a: string, b: string): boolean {
  return fits(a, b) || fits(b, a);
}

function fits(masked: string, text: string): boolean {
  const [head = '', ...parts] = masked.split(/\[hidden-\d+\]/);
  if (!text.startsWith(head)) return false;
  let at = head.length;
  for (const [index, part] of parts.entries()) {
    const start = index === parts.length - 1 ? text.length - part.length : text.indexOf(part, at);
    if (start < at || !text.startsWith(part, start)) return false;
    const gap = text.slice(at, start);
    if (gap.includes('\n') || (gap.length > MAX_LABEL_CHARS && /\s/.test(gap))) return false;
    at = start + part.length;
  }
  return at === text.length;
}
