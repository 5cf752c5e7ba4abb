import type { Json, JsonObject } from '../../../machines/json.js';
import { toFailure } from './failure.js';

/**
 * The frozen values that `frozenCopy` has made. They needn't be copied again, so a step pays only for what it has
 * changed.
 */
const owned = new WeakSet<object>();

/**
 * A deep-frozen copy of a value that JSON can hold exactly; anything else throws, with its path.
 * Later changes to the original can't reach the run.
 */
export function frozenCopy<T = Json>(value: unknown, name: string): T {
  return (typeof value === 'object' && owned.has(value as object) ? value : copy(value, [name], new Set())) as T;
}

function copy(value: unknown, path: (string | number)[], open: Set<object>): Json {
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return value;
  if (typeof value === 'number' && Number.isFinite(value)) return value;
  if (typeof value !== 'object')
    throw createNotJsonError(
      path,
      typeof value === 'number' || value === undefined ? String(value) : `a ${typeof value}`,
    );
  if (owned.has(value)) return value as Json;
  if (open.has(value)) throw createNotJsonError(path, 'a cycle');
  const prototype: unknown = Object.getPrototypeOf(value);
  // A plain object from another realm has another `Object.prototype`, so the test is that its prototype has no
  // prototype.
  const isPlain = Array.isArray(value) || prototype === null || Object.getPrototypeOf(prototype) === null;
  if (!isPlain) throw createNotJsonError(path, `a ${value.constructor.name}`);

  const child = (item: unknown, key: string | number): Json => {
    path.push(key);
    const copied = copy(item, path, open);
    path.pop();
    return copied;
  };
  open.add(value);
  const copied = Array.isArray(value) ? Array.from(value, child) : mapFields(value, child);
  open.delete(value);
  owned.add(Object.freeze(copied));
  return copied;
}

/** A copy that its receiver may change. */
export function mutableCopy<T extends Json>(value: T): T {
  if (typeof value !== 'object' || value === null) return value;
  return (Array.isArray(value) ? value.map(mutableCopy) : mapFields(value, (item) => mutableCopy(item as Json))) as T;
}

/**
 * Maps an object's fields, and leaves out those that are undefined. A key named `__proto__` stays an ordinary field.
 */
function mapFields(object: object, map: (item: unknown, key: string) => Json): JsonObject {
  const mapped: Record<string, Json> = {};
  for (const key of Object.keys(object)) {
    const item = object[key as keyof object];
    if (item === undefined) continue;
    if (key === '__proto__')
      Object.defineProperty(mapped, key, {
        value: map(item, key),
        enumerable: true,
        writable: true,
        configurable: true,
      });
    else mapped[key] = map(item, key);
  }
  return mapped;
}

function createNotJsonError(path: readonly (string | number)[], what: string): TypeError {
  return new TypeError(
    `${path.join('.')} is ${what}, which JSON can't hold. Keep plain data there, and live things in deps.`,
  );
}

/**
 * Converts any value to JSON, for showing it to a model. Unlike `frozenCopy`, it writes out a Date, a Map, bytes or a
 * cycle instead of throwing.
 */
export function toShownJson(value: unknown): Json {
  if (typeof value === 'string') return value;
  /** The ancestors of the current value, each as it was given and as it is written. */
  const holders: { given: unknown; shown: unknown }[] = [];
  const text = JSON.stringify(value, function (this: Record<string, unknown>, key, item: unknown) {
    if (typeof item === 'bigint') return item.toString();
    if (typeof item !== 'object' || item === null) return item;
    // `item` has been through `toJSON`, which makes a list of numbers of a Buffer.
    const given = this[key];
    if (ArrayBuffer.isView(given) || given instanceof ArrayBuffer) return showBytes(given);
    while (holders.length > 0 && holders.at(-1)?.shown !== this) holders.pop();
    if (holders.some((holder) => holder.given === given)) return '[a cycle: this refers to an object that holds it]';
    const shown = showObject(item);
    holders.push({ given, shown });
    return shown;
  });
  return JSON.parse(text ?? 'null') as Json;
}

function showObject(item: object): object {
  if (item instanceof Error) return toFailure(item);
  if (item instanceof Map) return Object.fromEntries(item);
  return item instanceof Set ? [...item] : item;
}

/**
 * Converts bytes to their text if they are text, and otherwise to a note of their size. Wider typed arrays, such as
 * embeddings, become numbers.
 */
function showBytes(bytes: ArrayBufferView | ArrayBuffer): unknown {
  if ('BYTES_PER_ELEMENT' in bytes && bytes.BYTES_PER_ELEMENT !== 1) return Array.from(bytes as Float64Array);
  const text = new TextDecoder().decode(bytes as ArrayBuffer);
  return text.includes('\ufffd') || text.includes('\0') ? `[${bytes.byteLength} bytes of binary data]` : text;
}

/** Returns a copy without the undefined fields, so that it equals itself after a trip through JSON. */
export function withoutUndefined<T extends object>(object: T): T {
  const defined = {} as T;
  for (const key in object) if (object[key] !== undefined) defined[key] = object[key];
  return defined;
}
