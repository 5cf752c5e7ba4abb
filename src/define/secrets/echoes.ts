// Finds known secrets wherever they turn up again, in one pass however many there are.
import { decodeLayers, decodePercents } from './layers.js';
import { looksSecret } from './names.js';
import { listSpellings } from './spellings.js';
import type { TextSpan } from './values.js';

const PREFIX = 4;
/** A secret shorter than this is matched only as a whole word, and only if it is surely a secret. */
const DISTINCTIVE = 8;
const FILTER_SIZE = 1 << 20;
/** The filter starts this small, since a few secrets, as in one line of a log, aren't worth a megabyte. */
const SMALL_FILTER = { size: 1 << 10, forms: 32 };
const SHORT_WORD = /(?<![a-z\d])[a-z\d]{3}(?![a-z\d])/gi;
const ORDINARY =
  /^(?:true|false|null|none|undefined|password|token|key|include|same-origin|required|string|number|boolean|bearer|deleted)$/i;

/**
 * Matches a short word, a path or a host name. A cookie such as `last=/checkout` is no reason to mask that text
 * everywhere.
 */
const PLAIN = /^(?:[A-Z]?[a-z]{1,9}|(?:https?:\/)?\/[a-z/._-]*|[a-z.-]+\.[a-z]{2,4})$/;
/**
 * A longer secret is matched only as it stands, since it is no password or token that would come back in another
 * encoding.
 */
const MAX_ENCODED = 16_384;
/**
 * A secret's Base64 forms take eight times its size. Once the secrets have this many characters in all, new ones get no
 * such forms.
 */
const MAX_ENCODED_IN_ALL = 4_000_000;

export class Echoes {
  readonly #forms = new Set<string>();
  readonly #lengths = new Map<string, Set<number>>();
  /** Rules out most places by a hash of their first characters, without making a string. */
  #filter = new Uint8Array(SMALL_FILTER.size);
  /** The three-character forms of secrets, such as `abc` from `abc.`, which are too short for the filter. */
  readonly #short = new Set<string>();
  readonly #secrets = new Set<string>();
  #characters = 0;

  get secrets(): string[] {
    return [...this.#secrets];
  }

  get size(): number {
    return this.#secrets.size;
  }

  add(found: string, sure: boolean): void {
    const shortest = sure ? PREFIX : DISTINCTIVE;
    if (found.length < shortest || this.#secrets.has(found) || ORDINARY.test(found)) return;
    if (!sure && PLAIN.test(decodePercents(found))) return;
    // A slice would keep all of its text in memory.
    const secret = structuredClone(found);
    this.#secrets.add(secret);
    this.#characters += secret.length;
    if (secret.length > MAX_ENCODED) this.#index(secret);
    else this.#indexForms(secret, sure, shortest);
  }

  *in(text: string): Generator<TextSpan> {
    if (this.#forms.size === 0) return;
    for (const { 0: word, index } of this.#short.size > 0 ? text.matchAll(SHORT_WORD) : [])
      if (this.#short.has(word)) yield { start: index, end: index + word.length };
    const filter = this.#filter;
    for (let start = findCandidate(filter, text, 0); start >= 0; start = findCandidate(filter, text, start + 1)) {
      let end = start;
      for (const length of this.#lengths.get(text.slice(start, start + PREFIX)) ?? []) {
        if (start + length <= end || !this.#forms.has(text.slice(start, start + length))) continue;
        const neighbours = text.charAt(start - 1) + text.charAt(start + length);
        if (length >= DISTINCTIVE || !/[a-z\d]/i.test(neighbours)) end = Math.min(text.length, start + length);
      }
      if (end === start) continue;
      yield { start, end };
      // Step back enough to see a secret that overlaps this one, but not so far that "aaaa…" takes quadratic time.
      start = Math.max(start, end - 64);
    }
  }

  #indexForms(secret: string, sure: boolean, shortest: number): void {
    for (const spelling of listSpellings(secret)) {
      if (spelling !== secret && !sure && PLAIN.test(spelling)) continue;
      if (sure && spelling.length === PREFIX - 1 && !ORDINARY.test(spelling) && !/^[a-z]+[,;:)\]}]/i.test(secret))
        this.#short.add(spelling);
      for (const form of listForms(spelling, this.#characters < MAX_ENCODED_IN_ALL))
        if (form.length >= shortest && !ORDINARY.test(form)) this.#index(form);
    }
  }

  #index(form: string): void {
    const prefix = form.slice(0, PREFIX);
    this.#forms.add(form);
    this.#lengths.set(prefix, (this.#lengths.get(prefix) ?? new Set<number>()).add(form.length));
    const isOutgrown = this.#filter.length < FILTER_SIZE && this.#forms.size > SMALL_FILTER.forms;
    if (isOutgrown) this.#filter = new Uint8Array(FILTER_SIZE);
    for (const each of isOutgrown ? this.#lengths.keys() : [prefix]) {
      const hash = each.split('').reduce((sum, unit) => roll(sum, unit.charCodeAt(0)), 0);
      this.#filter[hash & (this.#filter.length - 1)] = 1;
    }
  }
}

function findCandidate(filter: Uint8Array, text: string, from: number): number {
  let hash = 0;
  for (let at = from, { length } = text; at < length; at++) {
    hash = roll(hash, text.charCodeAt(at));
    if (filter[hash & (filter.length - 1)] === 1 && at + 1 - PREFIX >= from) return at + 1 - PREFIX;
  }
  return -1;
}

/**
 * Adds a character to a rolling hash. Each step shifts by 5 bits, so a character has left the 20-bit hash after
 * `PREFIX` more.
 */
function roll(hash: number, code: number): number {
  return ((hash << 5) ^ code) & (FILTER_SIZE - 1);
}

/**
 * Lists the forms in which a secret may appear. Escaped forms aren't needed, since text is also searched with its
 * escapes undone.
 */
function listForms(secret: string, withBase64: boolean): string[] {
  const plain = [secret, secret.replaceAll('+', ' '), ...decodeBasicPassword(secret)].flatMap((form) =>
    Array.from(decodeLayers(form), ({ text }) => text),
  );
  return [...new Set(plain)].flatMap((form) => [
    form,
    form.replaceAll(' ', '+'),
    // A signed cookie holds the session's id as one of its parts.
    ...form.split(/[^\w+/-]+/).filter((part) => part.length >= 16 && looksSecret(part) && !part.startsWith('eyJ')),
    ...(withBase64 && form.length >= DISTINCTIVE && !ORDINARY.test(form) ? listBase64Forms(form) : []),
  ]);
}

function decodeBasicPassword(secret: string): string[] {
  if (secret.length % 4 !== 0 || !/^[A-Za-z\d+/]+={0,2}$/.test(secret)) return [];
  try {
    return (
      /^[ -9;-~]*:([^\p{Cc}\ufffd]+)$/u
        .exec(new TextDecoder().decode(Uint8Array.from(atob(secret), (byte) => byte.charCodeAt(0))))
        ?.slice(1) ?? []
    );
  } catch {
    return [];
  }
}

/**
 * Returns the characters that encode the secret inside a longer Base64 text, for each of the three offsets at which it
 * can start.
 */
function listBase64Forms(secret: string): string[] {
  return [0, 1, 2].flatMap((shift) => {
    const bytes = new TextEncoder().encode(' '.repeat(shift) + secret);
    const form = btoa(String.fromCharCode(...bytes)).slice(
      Math.ceil((shift * 4) / 3),
      Math.floor((bytes.length * 4) / 3),
    );
    return [form, form.replaceAll('+', '-').replaceAll('/', '_')];
  });
}
