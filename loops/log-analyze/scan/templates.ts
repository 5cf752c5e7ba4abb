import { detached } from '../log.js';
import type { Entry } from '../read/entry.js';
import { Occurrences } from './occurrences.js';

const MAX_TEMPLATES = 1000;
const MAX_SHAPES = 4000;
const MAX_COMPARED = 50;
/** Up to this many shapes are different messages. More are one message with a name in it. */
const MAX_VARIANTS = 3;
const SIMILAR = 0.65;
const TOKEN = /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]|[^\s\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}]+/gu;
const WORD = /^[\p{L}\p{M}]+[:,.]?$/u;

interface Template {
  readonly key: string;
  /** Undefined where its messages differ. */
  readonly tokens: (string | undefined)[];
  readonly all: Occurrences;
  variants: Map<string, Occurrences> | undefined;
}

/**
 * Groups messages in the manner of Drain: those of one length and first token share a template if most of their words
 * agree. It needs no knowledge of a format or a language, and its memory is bounded.
 */
export class Templates {
  /** False once any template was forgotten. */
  exact = true;
  count = 0;
  #templates: Template[] = [];
  readonly #byKey = new Map<string, Template[]>();
  readonly #byShape = new Map<string, Template>();

  add(entry: Entry, shape: string): void {
    this.count++;
    const template = this.#byShape.get(shape) ?? this.#place(detached(shape));
    template.all.add(entry);
    if (template.variants && !template.variants.has(shape)) {
      if (template.variants.size < MAX_VARIANTS) template.variants.set(detached(shape), new Occurrences());
      else template.variants = undefined;
    }
    template.variants?.get(shape)?.add(entry);
  }

  /** The most frequent first, and among equals the earliest. */
  ranked(): Occurrences[] {
    return this.#templates
      .flatMap(({ all, variants }) => (variants ? [...variants.values()] : all))
      .sort((a, b) => b.count - a.count);
  }

  #place(shape: string): Template {
    if (this.#templates.length >= MAX_TEMPLATES) this.#forget();
    if (this.#byShape.size >= MAX_SHAPES) this.#byShape.clear();
    const tokens: string[] = shape.match(TOKEN) ?? [];
    const key = `${tokens.length} ${tokens[0]}`;
    const isWord = tokens.map((token) => WORD.test(token));
    const peers = this.#byKey.get(key) ?? [];
    let template = peers.find((peer) => peer.variants?.has(shape) || isSimilar(peer.tokens, tokens, isWord));
    if (template) {
      for (const [at, token] of tokens.entries()) if (template.tokens[at] !== token) template.tokens[at] = undefined;
    } else {
      template = { key, tokens, all: new Occurrences(), variants: new Map() };
      this.#templates.push(template);
      this.#byKey.set(key, [...peers.slice(1 - MAX_COMPARED), template]);
    }
    this.#byShape.set(shape, template);
    return template;
  }

  /** Keeps the frequent, and those whose kind is rare: a flood of one-off messages must not push out all others. */
  #forget(): void {
    this.exact = false;
    const crowd = new Map<string, number>();
    for (const { key } of this.#templates) crowd.set(key, (crowd.get(key) ?? 0) + 1);
    const worth = ({ key, all }: Template): number => all.count + 1 / (crowd.get(key) ?? 1);
    const kept = new Set(this.#templates.toSorted((a, b) => worth(b) - worth(a)).slice(0, MAX_TEMPLATES / 2));
    this.#templates = this.#templates.filter((template) => kept.has(template));
    this.#byKey.clear();
    for (const each of this.#templates) this.#byKey.set(each.key, [...(this.#byKey.get(each.key) ?? []), each]);
    for (const [shape, template] of this.#byShape) if (!kept.has(template)) this.#byShape.delete(shape);
  }
}

/** Only words count as agreement: thread names and numbers are alike in messages that have nothing in common. */
function isSimilar(known: Template['tokens'], tokens: readonly string[], isWord: readonly boolean[]): boolean {
  let [same, different] = [0, 0];
  for (let at = 0; at < tokens.length; at++) {
    if (known[at] !== tokens[at]) different++;
    else if (isWord[at]) same++;
  }
  return different === 0 || same / (same + different) >= SIMILAR;
}
