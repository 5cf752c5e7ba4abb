import { namedSecrets } from './by-name.js';
import { shapedSecrets } from './by-shape.js';
import { Echoes } from './echoes.js';
import { type Layer, layersOf } from './layers.js';
import { isSecretValue, kindOfFile, type TextKind } from './not-secrets.js';
import type { Finding, Span } from './values.js';

/** Matches `[masked]`, and `[masked-1]` with its number. It is global, for `replace` and `matchAll`. */
export const MASK = /\[masked(?:-(\d+))?\]/g;

/** What a `Secrets` knows, as JSON. It holds the secrets themselves. */
export interface SavedSecrets {
  /** What `[masked-1]`, `[masked-2]` and so on stand for. */
  readonly numbered: readonly string[];
  /** Those that are masked wherever they turn up. */
  readonly forms: readonly string[];
}

export interface MaskOptions {
  /**
   * The name of the file that the text is from. In source code, settings and documents, only what is clearly a secret is
   * masked. Without it, and in `.har`, `.http` and `.log` files, so is every value that has a secret's name.
   */
  readonly file?: string;
}

/**
 * Masks secrets across several texts, and gives equal secrets equal numbers, as in `[masked-1]`. Let it `learn` all the
 * texts before it masks one: a secret may be echoed before it is named.
 */
export class Secrets {
  readonly #echoes = new Echoes();
  readonly #numbers: Map<string, number>;

  constructor({ numbered, forms }: SavedSecrets = { numbered: [], forms: [] }) {
    for (const form of forms) this.#echoes.add(form, true);
    this.#numbers = new Map(numbered.map((secret, index) => [secret, index + 1]));
  }

  /** How many it holds, which is what its memory grows with. */
  get size(): number {
    return Math.max(this.#echoes.size, this.#numbers.size);
  }

  learn(text: string, options?: MaskOptions): this {
    for (const { value, sure } of secretsIn(layersOf(text), kindOf(options))) this.#echoes.add(value, sure);
    return this;
  }

  /** Equal secrets get equal numbers, so that a reader can tell a reused token from a new one. A file's lines keep their numbers. */
  mask(text: string, options?: MaskOptions): string {
    return replaceSecrets(text, kindOf(options), this.#echoes, (secret) => {
      // A slice would keep all of its text in memory.
      if (!this.#numbers.has(secret)) this.#numbers.set(structuredClone(secret), this.#numbers.size + 1);
      return `[masked-${this.#numbers.get(secret)}]${options ? lineBreaksOf(secret) : ''}`;
    });
  }

  /** Like `mask`, but gives out no new numbers. */
  maskInPassing(text: string, options?: MaskOptions): string {
    return replaceSecrets(text, kindOf(options), this.#echoes, (secret) =>
      this.#numbers.has(secret) ? `[masked-${this.#numbers.get(secret)}]` : '[masked]',
    );
  }

  save(): SavedSecrets {
    return { numbered: [...this.#numbers.keys()], forms: this.#echoes.secrets };
  }
}

/** One text, with `[masked]` for each secret in it. Every line keeps its number. It fits a loop's `redact`. */
export function maskSecrets(text: string, options?: MaskOptions): string {
  const found = [...secretsIn(layersOf(text), kindOf(options))];
  if (found.length === 0) return text;
  const echoes = new Echoes();
  for (const { value, sure } of found) echoes.add(value, sure);
  return replaceSecrets(text, found, echoes, (secret) => `[masked]${lineBreaksOf(secret)}`);
}

function lineBreaksOf(text: string): string {
  return text.match(/\r?\n/g)?.join('') ?? '';
}

function kindOf(options: MaskOptions | undefined): TextKind {
  return options?.file === undefined ? 'traffic' : kindOfFile(options.file);
}

/** Each with its place in the original text, and its value in the layer where it was found. */
export function* secretsIn(layers: Iterable<Layer>, kind: TextKind): Generator<Finding & { readonly value: string }> {
  for (const { text, origin } of layers) {
    for (const findings of [namedSecrets(text), shapedSecrets(text)]) {
      for (const { start, end, sure, field } of findings) {
        const value = text.slice(start, end);
        if (!isSecretValue(value, field, kind)) continue;
        // A file's password may be a word, such as "postgres", that is no secret in its other lines.
        yield { start: origin(start), end: origin(end), sure: sure && kind === 'traffic', value };
      }
    }
  }
}

/** Puts a label in place of each echo, and of each secret in this kind of text, or at these places. */
export function replaceSecrets(
  whole: string,
  where: TextKind | readonly Span[],
  echoes: Echoes,
  label: (secret: string) => string,
): string {
  const layers = [...layersOf(whole)];
  const spans: Span[] = [...(typeof where === 'string' ? secretsIn(layers, where) : where)];
  for (const { text, origin } of layers) {
    for (const { start, end } of echoes.in(text)) spans.push({ start: origin(start), end: origin(end) });
  }
  const unquoted = layers[0]?.unquoted ?? String;
  let masked = '';
  let done = 0;
  for (const { start, end } of merged(spans)) {
    masked += whole.slice(done, start) + label(unquoted(whole.slice(start, end)));
    done = end;
  }
  return masked + whole.slice(done);
}

function merged(spans: Span[]): Span[] {
  const result: { start: number; end: number }[] = [];
  for (const { start, end } of spans.sort((a, b) => a.start - b.start)) {
    const last = result.at(-1);
    if (last && start <= last.end) last.end = Math.max(last.end, end);
    else result.push({ start, end });
  }
  return result;
}
