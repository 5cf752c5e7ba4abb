// Masks a run's JSON (contexts, events, results) for whatever prints or shares it.
import { Echoes } from './echoes.js';
import { hiddenMask } from './hidden.js';
import { decodeLayers } from './layers.js';
import { classifyName } from './names.js';
import { isSecretValue } from './not-secrets.js';
import { findRemovedSpans } from './removed.js';
import { findSecrets, replaceSecrets } from './secrets.js';
import { type Finding, findSecretsInValue, type TextSpan } from './values.js';

/**
 * Says what kind of object a text was found in, which decides how it is masked. `engine` is one of the engine's own. In
 * a loop's `data`, a key can name a secret. Everything in a `vault` is secret, and so is everything in `taken`, the
 * list of what a `redact` removed. An `opaque` value, such as a provider's, loses only the secrets that are already
 * known.
 */
type Place = 'engine' | 'data' | 'vault' | 'taken' | 'opaque';

type Edit = (text: string, key: string, place: Place) => string;

const HOLDS_DATA = /^(?:vars|options|meta|params|args|editedArgs|fields|feedback|shown|value|output|data|job)$/;
const HOLDS_OPAQUE = /^(?:echo|tools|schema|declaredVars|settings|base64)$/;
/**
 * Matches the keys that hold the engine's own names and ids, which must stay even if a password is a word such as
 * "default".
 */
const HOLDS_A_NAME =
  /^(?:id|\w+Id|loop|childLoop|ancestors|loaded|type|kind|phase|cause|state|status|reason|name|action|role|protocol|model|nonce|op|how|finish|sha256)$/;
const CLEAR_NAME = /token|secret|passw|passphrase|authorization|cookie|credential|(?:api|access|private).?key/i;
const MIN_QUOTED_LENGTH = 8;

/**
 * Finds and masks the secrets of one run. Let it `learn` all that it can first, since a secret may appear before it is
 * named.
 */
export class RunSecrets {
  readonly #echoes = new Echoes();
  /** What a loop's `redact` took out. */
  readonly #redacted = new Echoes();
  /** Each text that a user said, with the places of its secrets. */
  readonly #said = new Map<string, readonly TextSpan[]>();
  readonly #numbers = new Map<string, number>();
  /** The objects that have been searched already. A context shares most of its parts with the one before. */
  readonly #learnt = new WeakMap<object, unknown>();
  readonly #inputs = new WeakSet<object>();
  readonly #learntTexts = new Set<string>();
  #masked = { objects: new WeakMap<object, unknown>(), texts: new Map<string, string>(), known: 0 };

  /** Whether it has masked anything. */
  get hasMasked(): boolean {
    return this.#numbers.size > 0;
  }

  learnInput(run: { readonly input: string; readonly redactedInput?: string }): this {
    if (!this.#inputs.has(run)) this.learnSaid(run.input, run.redactedInput);
    this.#inputs.add(run);
    return this;
  }

  /**
   * Learns the secrets in a user's text, where a secret's name is enough, and whatever a `redact` removed from that
   * text.
   */
  learnSaid(text: string, redacted?: string): this {
    const said = text.trim();
    if (this.#said.has(said) && redacted === undefined) return this;
    const found = [...findSecrets(decodeLayers(said), 'traffic')];
    for (const { value, sure } of found) this.#echoes.add(value, sure);
    const removed = redacted === undefined ? [] : findRemovedSpans(said, redacted.trim());
    const named = new Uint32Array(removed.length > 0 ? said.length : 0);
    for (const [index, { start, end }] of found.entries()) named.fill(index + 1, start, end);
    const spans: TextSpan[] = [...found];
    for (const span of removed) {
      const inside = [...new Set(named.subarray(span.start, span.end))].map((number) => found[number - 1]);
      // Our own search knows the exact ends of the secrets that it found, and which of them may be ordinary words.
      for (const known of inside) if (known) this.#redacted.add(known.value, known.sure);
      const sure = inside.some((known) => known?.sure ?? true);
      for (const echoes of [this.#echoes, this.#redacted]) echoes.add(said.slice(span.start, span.end), sure);
      spans.push(span);
    }
    if (spans.length > 0) this.#said.set(said, spans);
    return this;
  }

  learn(value: unknown): this {
    walk(value, '', 'engine', this.#learnt, (text, key, place) => {
      if (place === 'opaque') return text;
      for (const { start, end, sure } of findKeyedSecrets(text, key, place))
        this.#echoes.add(text.slice(start, end), sure);
      if (this.#learntTexts.has(text)) return text;
      remember(this.#learntTexts).add(text);
      for (const { value: secret, sure } of findSecrets(decodeLayers(text), 'document')) this.#echoes.add(secret, sure);
      return text;
    });
    return this;
  }

  /**
   * Returns the value with `[hidden-1]` and so on in place of its secrets. Parts that have no secret are not copied.
   */
  mask<Value>(value: Value): Value {
    const known = this.#echoes.size + this.#said.size;
    if (known !== this.#masked.known) this.#masked = { objects: new WeakMap(), texts: new Map(), known };
    const { objects, texts } = this.#masked;
    return walk(value, '', 'engine', objects, (text, key, place) => {
      if (place === 'opaque') return this.#replace(text, []);
      const keyed = findKeyedSecrets(text, key, place);
      if (keyed.length > 0) return this.#replace(text, keyed);
      const masked = texts.get(text) ?? this.#replace(this.#withoutSaid(text), 'document');
      remember(texts).set(text, masked);
      return masked;
    }) as Value;
  }

  /** Masks only what a `redact` removed. This is for an answer or an approval, whose reader needs all the rest. */
  maskRedacted<Value>(value: Value): Value {
    return walk(value, '', 'engine', new WeakMap(), (text) => this.#replace(text, [], this.#redacted)) as Value;
  }

  /**
   * Masks the secrets inside each quotation of a user's text. A short secret, such as a cookie's `1`, is masked only
   * there.
   */
  #withoutSaid(text: string): string {
    let rest = text;
    for (const [said, spans] of this.#said) {
      if (said.length < MIN_QUOTED_LENGTH ? rest.trim() !== said : !rest.includes(said)) continue;
      rest = rest.split(said).join(this.#replace(said, spans));
    }
    return rest;
  }

  #replace(text: string, where: 'document' | readonly TextSpan[], echoes = this.#echoes): string {
    return replaceSecrets(text, where, echoes, (secret) => {
      if (!this.#numbers.has(secret)) this.#numbers.set(secret, this.#numbers.size + 1);
      return hiddenMask(this.#numbers.get(secret) as number);
    });
  }
}

const MAX_REMEMBERED = 2_000;

/** Keeps a cache from growing with the run. */
function remember<Cache extends { size: number; clear(): void }>(cache: Cache): Cache {
  if (cache.size >= MAX_REMEMBERED) cache.clear();
  return cache;
}

function findKeyedSecrets(text: string, name: string, place: Place): Finding[] {
  if (place === 'taken') return [{ start: 0, end: text.length, sure: true }];
  if (place !== 'vault' && (place !== 'data' || !CLEAR_NAME.test(name) || classifyName(name) !== 'secret')) return [];
  const kind = place === 'vault' || /authorization|cookie|passw/i.test(name) ? 'traffic' : 'document';
  const found = place === 'vault' ? [{ start: 0, end: text.length, sure: true }] : findSecretsInValue(name, text, 0);
  return found.filter(({ start, end }) => isSecretValue(text.slice(start, end), { name, lead: '' }, kind));
}

/** The value with each text edited. Parts that don't change are shared. */
function walk(value: unknown, key: string, place: Place, done: WeakMap<object, unknown>, edit: Edit): unknown {
  if (typeof value === 'string')
    return place === 'engine' && HOLDS_A_NAME.test(key) && /^[\w.:-]*$/.test(value) ? value : edit(value, key, place);
  if (typeof value !== 'object' || value === null) return value;
  if (done.has(value)) return done.get(value);

  const isList = Array.isArray(value);
  // A header is often `[name, value]` or `{ name, value }`.
  const label =
    place !== 'data' ? undefined : isList ? value.length === 2 && value[0] : (value as { name?: unknown }).name;
  const labelled = typeof label === 'string' && /^[\w-]+$/.test(label) ? (isList ? '1' : 'value') : undefined;
  let isChanged = false;
  const entries = Object.entries(value).map(([name, item]) => {
    const inner = name === labelled ? (label as string) : isList ? key : name;
    const edited = walk(item, inner, isList ? place : classifyPlace(name, item, place), done, edit);
    const newName = isList || place !== 'data' || name.length < 16 ? name : edit(name, '', place);
    isChanged ||= edited !== item || newName !== name;
    return [newName, edited] as const;
  });
  const result = !isChanged ? value : isList ? entries.map(([, item]) => item) : Object.fromEntries(entries);
  done.set(value, result);
  return result;
}

function classifyPlace(key: string, item: unknown, outer: Place): Place {
  if (outer === 'data') return typeof item === 'object' && /^(?:secrets|credentials)$/i.test(key) ? 'vault' : outer;
  if (outer !== 'engine') return outer;
  if (key === 'secrets') return 'taken';
  if (HOLDS_OPAQUE.test(key)) return 'opaque';
  return HOLDS_DATA.test(key) ? 'data' : outer;
}
