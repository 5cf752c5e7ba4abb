// Works out what a loop's `redact` has removed from a user's text, so that it can be masked wherever it appears again.
import { Echoes } from './echoes.js';
import { decodeLayers } from './layers.js';
import { findRemovedSpans } from './removed.js';
import { findSecrets, replaceSecrets } from './secrets.js';

/**
 * A shorter value that only a user's own rule removed, such as a first name, isn't masked elsewhere, since it would
 * match ordinary words.
 */
const MIN_OWN_CHARS = 8;

export type Mask = (text: string) => string;

/** A user's text after `redact`, with the secrets that were removed from it. */
export type Said = { readonly text: string; readonly secrets?: readonly string[] };

/** Applies `redact` to a user's text, and notes the secrets that it removed. */
export function redactSaid(whole: string, redact: Mask): Said {
  const text = redact(whole);
  const secrets = findTaken(whole, text);
  return secrets.length > 0 ? { text, secrets } : { text };
}

export function findTaken(whole: string, redacted: string = whole): string[] {
  if (redacted === whole) return [];
  const taken = new Echoes();
  const found = [...findSecrets(decodeLayers(whole), 'traffic')];
  for (const { value, start, end, sure } of found)
    if (!redacted.includes(whole.slice(start, end))) taken.add(value, sure);
  const isFound = new Uint8Array(whole.length);
  for (const { start, end } of found) isFound.fill(1, start, end);
  for (const { start, end } of findRemovedSpans(whole, redacted))
    if (end - start >= MIN_OWN_CHARS && !(isFound[start] && isFound[end - 1])) taken.add(whole.slice(start, end), true);
  return taken.secrets;
}

/**
 * Returns a function that puts `[masked]` in place of these secrets, also where they are escaped or in Base64. Returns
 * undefined if there are none.
 */
export function createMask(secrets: Iterable<string>): Mask | undefined {
  const echoes = new Echoes();
  // A masked export has `[hidden-1]` and so on in this list, and those are not secrets.
  for (const secret of secrets) if (!/^\[?hidden-\d+\]?$/.test(secret)) echoes.add(secret, true);
  return echoes.size === 0 ? undefined : (text) => replaceSecrets(text, [], echoes, () => '[masked]');
}

/** The fields of an event or a thread's entry that hold words or data. The others hold names and ids. */
const WITH_TEXT =
  /^(?:text|query|thought|reasoning|shown|title|url|args|editedArgs|params|value|data|feedback|question|job|answer|output|note|message|problem)$/;
/** These fields are never masked: code needs vars and flows whole, and signed reasoning can't be changed. */
const LEFT_WHOLE = /^(?:vars|snapshot|flow|echo|base64)$/;

/** Masks the words and data in one of the engine's own objects. What doesn't change is shared. */
export function maskFields<Value>(value: Value, mask: Mask, isData = false): Value {
  if (typeof value === 'string') return (isData ? mask(value) : value) as Value;
  if (typeof value !== 'object' || value === null) return value;
  let isChanged = false;
  const entries = Object.entries(value).map(([key, item]) => {
    const masked = !isData && LEFT_WHOLE.test(key) ? item : maskFields(item, mask, isData || WITH_TEXT.test(key));
    const maskedKey = isData ? mask(key) : key;
    isChanged ||= masked !== item || maskedKey !== key;
    return [maskedKey, masked];
  });
  if (!isChanged) return value;
  return (Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries)) as Value;
}
