import { isJsonObject, type Json, type JsonObject } from '../../../machines/json.js';
import { getOriginalSchema } from '../../define/schema/one-object.js';
import {
  ANYTHING,
  admits,
  type Expand,
  getExpander,
  itemSchema,
  propertiesOf,
  requiredOf,
} from '../../define/schema/walk.js';
import { decodeJson, losesDigits, MAX_DEPTH } from './json-reader.js';
import { PARAMS_KEYS } from './wrappers.js';

/**
 * Fixes a model's harmless slips before validation. It unwraps nested params, decodes strings that hold the wanted
 * number, boolean, array or object, and respells keys. It drops unknown keys, and the nulls of optional fields.
 * Everything else is left to the validator. It works at any depth, and through `anyOf`, `oneOf`, `allOf` and local
 * `$ref`s.
 *
 * - A param that is given both nested and at the top level keeps its top-level value, unless that is null.
 * - A string isn't turned into a number if digits would be lost.
 * - A key isn't respelled if the right key has a value too.
 * - Unknown keys stay if the schema has `patternProperties`, or an `additionalProperties` other than `false`. They also
 *   stay in a nested object whose schema lists no properties and doesn't forbid them.
 */
export function coerceToSchema(fields: JsonObject, shown: JsonObject): JsonObject {
  const schema = getOriginalSchema(shown);
  const expand = getExpander(schema);
  const branches = expand([schema]);
  return coerceObject(unwrap(fields, branches), branches, expand, 0);
}

const declares = (branch: JsonObject, key: string): boolean =>
  Object.hasOwn(propertiesOf(branch), key) || requiredOf(branch).includes(key);

const allowsExtras = (branch: JsonObject): boolean => Boolean(branch.additionalProperties || branch.patternProperties);

function unwrap(fields: JsonObject, branches: readonly JsonObject[]): JsonObject {
  const isDeclared = (key: string): boolean => branches.some((branch) => declares(branch, key));
  for (const key of PARAMS_KEYS) {
    if (!Object.hasOwn(fields, key) || isDeclared(key)) continue;
    const { [key]: wrapper, ...flat } = fields;
    const inner = typeof wrapper === 'string' ? decodeJson(wrapper) : wrapper;
    if (!isJsonObject(inner)) continue;
    // If the schema allows any key, this one may be real data and not a wrapper.
    const mayBeData =
      branches.some(allowsExtras) && (Object.keys(flat).some(isDeclared) || !Object.keys(inner).some(isDeclared));
    if (mayBeData) continue;
    const given = Object.entries(flat).filter(([name, value]) => value !== null || !Object.hasOwn(inner, name));
    return { ...inner, ...Object.fromEntries(given) };
  }
  return fields;
}

function coerce(given: Json, branches: readonly JsonObject[], expand: Expand, depth: number): Json {
  const value = decodeIfWanted(given, branches);
  if (typeof value !== 'object' || value === null || depth >= MAX_DEPTH) return value;
  const possible = branches.filter((branch) => admits(branch, value));
  if (possible.length === 0) return value;
  if (isJsonObject(value)) return coerceObject(value, possible, expand, depth);
  return value.map((item, index) =>
    coerce(item, expand(possible.map((branch) => itemSchema(branch, index))), expand, depth + 1),
  );
}

/** Decodes a string as JSON, if the schema wants the decoded value and doesn't accept the string. */
function decodeIfWanted(value: Json, branches: readonly JsonObject[]): Json {
  if (typeof value !== 'string' || branches.some((branch) => admits(branch, value))) return value;
  const held = decodeJson(value);
  if (held === undefined || typeof held === 'string') return value;
  if (typeof held === 'number' && losesDigits(value)) return value;
  return branches.some((branch) => admits(branch, held)) ? held : value;
}

const normalizeKey = (key: string): string => key.toLowerCase().replace(/[^\p{L}\d]/gu, '');

/**
 * Renames an unknown key that is a missing key in another case, or with markup around it. It would otherwise be
 * dropped.
 */
function respellKeys(value: JsonObject, branches: readonly JsonObject[], depth: number): JsonObject {
  const isKnown = (key: string): boolean =>
    branches.some((branch) => findFieldSchema(branch, key, depth) !== undefined);
  if (Object.keys(value).every(isKnown)) return value;
  const declared = branches.flatMap((branch) => Object.keys(propertiesOf(branch)));
  const missing = [...new Set(declared)].filter((key) => (value[key] ?? null) === null);
  const renamed = Object.entries(value).flatMap(([key, field]) => {
    if (isKnown(key)) return [];
    const words = key.split(/[<>="]/).map(normalizeKey);
    const meant = missing.filter((name) => words.includes(normalizeKey(name)));
    return meant.length === 1 ? [[meant[0], field]] : [];
  });
  return { ...value, ...Object.fromEntries(renamed) };
}

function coerceObject(given: JsonObject, possible: readonly JsonObject[], expand: Expand, depth: number): JsonObject {
  const value = respellKeys(given, possible, depth);
  const branches = pickLikeliest(value, possible, expand, depth);
  const entries: [string, Json][] = [];
  for (const [key, field] of Object.entries(value)) {
    const schemas = branches.flatMap((branch) => findFieldSchema(branch, key, depth) ?? []);
    if (field === undefined || schemas.length === 0) continue;
    const wanted = expand(schemas);
    const isOptional = branches.some((branch) => !requiredOf(branch).includes(key));
    if (field === null && isOptional && !wanted.some((branch) => admits(branch, null))) continue;
    entries.push([key, coerce(field, wanted, expand, depth + 1)]);
  }
  return Object.fromEntries(entries);
}

/** The schema of a key's value, or undefined if the key is unknown. */
function findFieldSchema(branch: JsonObject, key: string, depth: number): Json | undefined {
  const properties = propertiesOf(branch);
  if (Object.hasOwn(properties, key)) return properties[key];
  if (branch.patternProperties) return ANYTHING;
  if (branch.additionalProperties !== undefined) return branch.additionalProperties || undefined;
  return declares(branch, key) || (depth > 0 && Object.keys(properties).length === 0) ? ANYTHING : undefined;
}

/**
 * Picks the alternatives of a union that fit this object best, without looking deeper. All that tie are kept, so that
 * nothing is tried twice and no key that one of them needs is lost.
 */
function pickLikeliest(
  value: JsonObject,
  branches: readonly JsonObject[],
  expand: Expand,
  depth: number,
): readonly JsonObject[] {
  if (branches.length < 2) return branches;
  const scores = branches.map((branch) => {
    let faults = requiredOf(branch).filter((key) => !Object.hasOwn(value, key)).length;
    let dropped = 0;
    let changed = 0;
    for (const [key, field = null] of Object.entries(value)) {
      const schema = findFieldSchema(branch, key, depth);
      const wanted = expand([schema]);
      if (schema === undefined) dropped++;
      else if (wanted.some((option) => admits(option, field))) continue;
      else if (field === null ? requiredOf(branch).includes(key) : decodeIfWanted(field, wanted) === field) faults++;
      else changed++;
    }
    return { branch, rank: [faults, dropped, changed] };
  });
  const best = [0, 1, 2].reduce((tied, place) => {
    const least = Math.min(...tied.map(({ rank }) => rank[place] ?? 0));
    return tied.filter(({ rank }) => rank[place] === least);
  }, scores);
  return best.map(({ branch }) => branch);
}
