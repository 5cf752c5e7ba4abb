import { Echoes } from './echoes.js';
import { layersOf } from './layers.js';
import { namedSecrets } from './named-secrets.js';
import { looksSecret } from './secret-names.js';
import type { Finding, Span } from './secret-values.js';
import { shapedSecrets } from './shaped-secrets.js';

export const MASK = /\[masked(?:-(\d+))?\]/g;
const ONLY_A_MASK = /^\[masked(?:-\d+)?\]$/;

/** What a `Secrets` knows, as JSON. It holds the credentials themselves. */
export interface SavedSecrets {
  /** What `[masked-1]`, `[masked-2]` and so on stand for. */
  readonly numbered: readonly string[];
  readonly forms: readonly string[];
}

/** Masks credentials in HTTP traffic. Let it `learn` all of the traffic first: a secret may be echoed before it is named. */
export class Secrets {
  readonly #echoes: Echoes;
  readonly #numbers: Map<string, number>;
  /** By text that was learnt from, so that masking it needs no second search. */
  readonly #found = new Map<string, readonly Span[]>();

  constructor({ numbered, forms }: SavedSecrets = { numbered: [], forms: [] }) {
    this.#echoes = new Echoes(forms);
    this.#numbers = new Map(numbered.map((secret, index) => [secret, index + 1]));
  }

  learn(...texts: readonly string[]): this {
    for (const text of texts) this.#learn(text, () => true);
    return this;
  }

  /** For a script, where `token: "error"` is code, and no reason to mask that word everywhere. */
  learnFromCode(text: string): void {
    this.#learn(text, (value) => looksSecret(value) && !/[(){}]/.test(value));
  }

  /** Equal secrets get equal numbers, so that a reader can tell a reused token from a new one. */
  mask(text: string): string {
    return this.#replace(text, (secret) => {
      if (!this.#numbers.has(secret)) this.#numbers.set(secret, this.#numbers.size + 1);
      return `[masked-${this.#numbers.get(secret)}]`;
    });
  }

  /** Like `mask`, but gives out no new numbers. */
  maskInPassing(text: string): string {
    return this.#replace(text, (secret) =>
      this.#numbers.has(secret) ? `[masked-${this.#numbers.get(secret)}]` : '[masked]',
    );
  }

  save(): SavedSecrets {
    return { numbered: [...this.#numbers.keys()], forms: this.#echoes.forms };
  }

  #learn(whole: string, accepts: (value: string) => boolean): void {
    const found = [...secretsIn(whole)];
    for (const { value, sure } of found) if (accepts(value)) this.#echoes.add(value, sure);
    this.#found.set(whole, found);
  }

  #replace(whole: string, label: (secret: string) => string): string {
    const spans: Span[] = [...(this.#found.get(whole) ?? secretsIn(whole))];
    for (const { text, origin } of layersOf(whole)) {
      for (const { start, end } of this.#echoes.in(text)) spans.push({ start: origin(start), end: origin(end) });
    }
    let masked = '';
    let done = 0;
    for (const { start, end } of merged(spans)) {
      masked += whole.slice(done, start) + label(whole.slice(start, end));
      done = end;
    }
    return masked + whole.slice(done);
  }
}

/** One text on its own, with its credentials masked. */
export function maskCredentials(text: string): string {
  return new Secrets().learn(text).maskInPassing(text);
}

/** Each with its place in `whole`, and its value in the layer where it was found. */
function* secretsIn(whole: string): Generator<Finding & { readonly value: string }> {
  for (const { text, origin } of layersOf(whole)) {
    for (const { start, end, sure } of [...namedSecrets(text), ...shapedSecrets(text)]) {
      const value = text.slice(start, end);
      if (value && !ONLY_A_MASK.test(value)) yield { start: origin(start), end: origin(end), sure, value };
    }
  }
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
