import { findNamedSecrets } from './by-name.js';
import { findShapedSecrets } from './by-shape.js';
import { Echoes } from './echoes.js';
import { decodeLayers, type Layer } from './layers.js';
import { classifyFile, isSecretValue, type TextKind } from './not-secrets.js';
import type { Finding, TextSpan } from './values.js';

/**
 * Matches `[masked]`, and also `[masked-1]`, whose number it captures. It has the global flag, for `replace` and
 * `matchAll`.
 */
export const MASK = /\[masked(?:-(\d+))?\]/g;

/** What a `Secrets` has learnt, as JSON. It holds the secrets themselves, so keep it as safe as you keep them. */
export interface SavedSecrets {
  /** The secrets that `[masked-1]`, `[masked-2]` and so on stand for, in that order. */
  readonly numbered: readonly string[];
  /** The secrets that are masked wherever they appear. */
  readonly forms: readonly string[];
}

/** The options of `maskSecrets`, and of the methods of `Secrets`. */
export interface MaskOptions {
  /**
   * The name of the file that the text is from. In source code, settings and documents, only what is clearly a secret
   * is masked. Without a name, and in `.har`, `.http` and `.log` files, every value that has a secret's name is masked.
   */
  readonly file?: string;
}

/**
 * Masks secrets across several texts, and gives equal secrets equal numbers, as in `[masked-1]`. Let it `learn` all the
 * texts before it masks any, because a secret may appear bare in one text and be named only in a later one.
 */
export class Secrets {
  readonly #echoes = new Echoes();
  readonly #numbers: Map<string, number>;

  /** Starts with no secrets, or with those that `save` returned. */
  constructor({ numbered, forms }: SavedSecrets = { numbered: [], forms: [] }) {
    for (const form of forms) this.#echoes.add(form, true);
    this.#numbers = new Map(numbered.map((secret, index) => [secret, index + 1]));
  }

  /** How many secrets it holds. The memory that it takes grows with this number. */
  get size(): number {
    return Math.max(this.#echoes.size, this.#numbers.size);
  }

  /** Finds the secrets in a text, so that they are masked wherever they appear from now on. */
  learn(text: string, options?: MaskOptions): this {
    for (const { value, sure } of findSecrets(decodeLayers(text), chooseTextKind(options)))
      this.#echoes.add(value, sure);
    return this;
  }

  /**
   * Returns the text with a numbered mask for each secret, so that a reader can tell a reused token from a new one. If
   * `options` is given, the line breaks inside a secret stay, so that a file's lines keep their numbers.
   */
  mask(text: string, options?: MaskOptions): string {
    return replaceSecrets(text, chooseTextKind(options), this.#echoes, (secret) => {
      // A slice would keep all of its text in memory.
      if (!this.#numbers.has(secret)) this.#numbers.set(structuredClone(secret), this.#numbers.size + 1);
      return `[masked-${this.#numbers.get(secret)}]${options ? keepLineBreaks(secret) : ''}`;
    });
  }

  /** Works as `mask` does, but gives out no new numbers. A secret that has no number yet becomes `[masked]`. */
  maskInPassing(text: string, options?: MaskOptions): string {
    return replaceSecrets(text, chooseTextKind(options), this.#echoes, (secret) =>
      this.#numbers.has(secret) ? `[masked-${this.#numbers.get(secret)}]` : '[masked]',
    );
  }

  /** Returns what it has learnt, as JSON that the constructor takes. */
  save(): SavedSecrets {
    return { numbered: [...this.#numbers.keys()], forms: this.#echoes.secrets };
  }
}

/**
 * Returns the text with `[masked]` in place of each secret. Line breaks stay, so every line keeps its number. You can
 * use it as a loop's `redact`. It finds secrets in four ways:
 *
 * - By name: every cookie, and fields such as `Authorization`, `X-Api-Key`, `password` and `?code=`, in headers, URLs,
 *   forms, JSON, HTML, XML, scripts and pasted commands.
 * - By sentence, in English and Chinese, as in "my password is …" or "Is … my password?". The value must not look like
 *   an ordinary word.
 * - By shape: JWTs, `user:password@` in a URL, private keys, well-known key prefixes and `/reset/<token>`.
 * - By repetition: a secret that was found is masked wherever else it appears, also escaped or in Base64. For that it
 *   must have 4 characters, or 8 if it may be an ordinary value. Punctuation after a secret may belong to it, so the
 *   secret is masked both with and without that.
 *
 * A value without quotes ends where its sentence goes on. Code and placeholders stay, such as `token = readToken()` and
 * `Bearer $TOKEN`. For anything with an ordinary name and no known shape, such as an email address, add a rule of your
 * own.
 *
 * @example
 * ```ts
 * import { defineLoop, maskSecrets } from 'loopchart';
 *
 * maskSecrets('Authorization: Bearer f3a9c27b81d04e55'); // 'Authorization: Bearer [masked]'
 *
 * const support = defineLoop({
 *   name: 'support',
 *   instruction: 'Help with API errors.',
 *   redact: (text) => maskSecrets(text).replace(/\b\d{16}\b/g, '[card]'),
 * });
 * ```
 */
export function maskSecrets(text: string, options?: MaskOptions): string {
  const found = [...findSecrets(decodeLayers(text), chooseTextKind(options))];
  if (found.length === 0) return text;
  const echoes = new Echoes();
  for (const { value, sure } of found) echoes.add(value, sure);
  return replaceSecrets(text, found, echoes, (secret) => `[masked]${keepLineBreaks(secret)}`);
}

function keepLineBreaks(text: string): string {
  return text.match(/\r?\n/g)?.join('') ?? '';
}

function chooseTextKind(options: MaskOptions | undefined): TextKind {
  return options?.file === undefined ? 'traffic' : classifyFile(options.file);
}

/** Yields each secret with its place in the original text, and its value as decoded in the layer where it was found. */
export function* findSecrets(layers: Iterable<Layer>, kind: TextKind): Generator<Finding & { readonly value: string }> {
  for (const { text, origin } of layers) {
    for (const findings of [findNamedSecrets(text), findShapedSecrets(text)]) {
      for (const { start, end, sure, field } of findings) {
        const value = text.slice(start, end);
        if (!isSecretValue(value, field, kind)) continue;
        // A file's password may be a word, such as "postgres", that is no secret in its other lines.
        yield { start: origin(start), end: origin(end), sure: sure && kind === 'traffic', value };
      }
    }
  }
}

/**
 * Replaces secrets with labels: every one in `echoes`, and those that `where` gives. `where` is either a list of
 * places, or the kind of text in which to search.
 */
export function replaceSecrets(
  whole: string,
  where: TextKind | readonly TextSpan[],
  echoes: Echoes,
  label: (secret: string) => string,
): string {
  const layers = [...decodeLayers(whole)];
  const spans: TextSpan[] = [...(typeof where === 'string' ? findSecrets(layers, where) : where)];
  for (const { text, origin } of layers) {
    for (const { start, end } of echoes.in(text)) spans.push({ start: origin(start), end: origin(end) });
  }
  const unquoted = layers[0]?.unquoted ?? String;
  let masked = '';
  let done = 0;
  for (const { start, end } of mergeSpans(spans)) {
    masked += whole.slice(done, start) + label(unquoted(whole.slice(start, end)));
    done = end;
  }
  return masked + whole.slice(done);
}

function mergeSpans(spans: TextSpan[]): TextSpan[] {
  const result: { start: number; end: number }[] = [];
  for (const { start, end } of spans.sort((a, b) => a.start - b.start)) {
    const last = result.at(-1);
    if (last && start <= last.end) last.end = Math.max(last.end, end);
    else result.push({ start, end });
  }
  return result;
}
