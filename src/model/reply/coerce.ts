import { isJsonObject, type Json, type JsonObject } from '../../../machines/json.js';
import { listIn } from '../../define/json/loose-json.js';
import { decodeJson, MAX_DEPTH } from './json-reader.js';
import { ANYTHING, admits, createExpand, type Expand, propertiesOf } from './schema-branches.js';
import { PARAMS_KEYS } from './wrappers.js';

/** A schema is worked out once, for all the replies that it fits. */
const expanders = new WeakMap<JsonObject, Expand>();

/**
 * Lossless fitting before validation: unwraps wrapped params, decodes strings that hold the wanted number, boolean,
 * array or object, and drops unknown keys and the nulls of optional fields. What doesn't fit is left for the validator.
 */
export function coerceToSchema(fields: JsonObject, schema: JsonObject): JsonObject {
  const expand = expanders.get(schema) ?? createExpand(schema);
  expanders.set(schema, expand);
  const branches = expand([schema]);
  return coerceObject(unwrap(fields, branches), branches, expand, 0);
}

const declares = (branch: JsonObject, key: string): boolean =>
  Object.hasOwn(propertiesOf(branch), key) || listIn(branch.required).includes(key);

const allowsExtras = (branch: JsonObject): boolean => Boolean(branch.additionalProperties || branch.patternProperties);

function unwrap(fields: JsonObject, branches: readonly JsonObject[]): JsonObject {
  const isDeclared = (key: string): boolean => branches.some((branch) => declares(branch, key));
  for (const key of PARAMS_KEYS) {
    if (isDeclared(key)) continue;
    const { [key]: wrapper, ...flat } = fields;
    const inner = typeof wrapper === 'string' ? decodeJson(wrapper) : wrapper;
    if (!isJsonObject(inner)) continue;
    // Where any key is allowed, this one may be meant as it stands.
    const mayBeData =
      branches.some(allowsExtras) && (Object.keys(flat).some(isDeclared) || !Object.keys(inner).some(isDeclared));
    if (mayBeData) continue;
    const given = Object.entries(flat).filter(([name, value]) => value !== null || !Object.hasOwn(inner, name));
    return { ...inner, ...Object.fromEntries(given) };
  }
  return fields;
}

function coerce(given: Json, branches: readonly JsonObject[], expand: Expand, depth: number): Json {
  const value = decoded(given, branches);
  if (typeof value !== 'object' || value === null || depth >= MAX_DEPTH) return value;
  const possible = branches.filter((branch) => admits(branch, value));
  if (possible.length === 0) return value;
  if (isJsonObject(value)) return coerceObject(value, possible, expand, depth);
  return value.map((item, index) =>
    coerce(item, expand(possible.map((branch) => itemSchema(branch, index))), expand, depth + 1),
  );
}

/** What a string holds, if the schema wants that and not the string. */
function decoded(value: Json, branches: readonly JsonObject[]): Json {
  if (typeof value !== 'string' || branches.some((branch) => admits(branch, value))) return value;
  const held = decodeJson(value);
  if (held === undefined || typeof held === 'string') return value;
  if (typeof held === 'number' && significantDigits(value) !== significantDigits(String(held))) return value;
  return branches.some((branch) => admits(branch, held)) ? held : value;
}

function significantDigits(number: string): string | undefined {
  return /[1-9](?:.*[1-9])?/.exec(number.replace(/[eE].*|\./g, ''))?.[0];
}

function itemSchema(branch: JsonObject, index: number): Json | undefined {
  if (Array.isArray(branch.items)) return branch.items[index] ?? branch.additionalItems;
  return listIn(branch.prefixItems)[index] ?? branch.items;
}

function coerceObject(value: JsonObject, possible: readonly JsonObject[], expand: Expand, depth: number): JsonObject {
  const branches = likeliest(value, possible, expand, depth);
  const entries: [string, Json][] = [];
  for (const [key, field] of Object.entries(value)) {
    const schemas = branches.flatMap((branch) => fieldSchema(branch, key, depth) ?? []);
    if (field === undefined || schemas.length === 0) continue;
    const wanted = expand(schemas);
    const isOptional = branches.some((branch) => !listIn(branch.required).includes(key));
    if (field === null && isOptional && !wanted.some((branch) => admits(branch, null))) continue;
    entries.push([key, coerce(field, wanted, expand, depth + 1)]);
  }
  return Object.fromEntries(entries);
}

/** The schema of a key's value, or undefined if the key is unknown. */
function fieldSchema(branch: JsonObject, key: string, depth: number): Json | undefined {
  const properties = propertiesOf(branch);
  if (Object.hasOwn(properties, key)) return properties[key];
  if (branch.patternProperties) return ANYTHING;
  if (branch.additionalProperties !== undefined) return branch.additionalProperties || undefined;
  return declares(branch, key) || (depth > 0 && Object.keys(properties).length === 0) ? ANYTHING : undefined;
}

/** Narrows a union by this level alone. Ties all stay, so nothing is tried twice and no key that one needs is lost. */
function likeliest(
  value: JsonObject,
  branches: readonly JsonObject[],
  expand: Expand,
  depth: number,
): readonly JsonObject[] {
  if (branches.length < 2) return branches;
  const scores = branches.map((branch) => {
    let faults = listIn(branch.required).filter((key) => !Object.hasOwn(value, String(key))).length;
    let dropped = 0;
    let changed = 0;
    for (const [key, field = null] of Object.entries(value)) {
      const schema = fieldSchema(branch, key, depth);
      const wanted = expand([schema]);
      if (schema === undefined) dropped++;
      else if (wanted.some((option) => admits(option, field))) continue;
      else if (field === null ? listIn(branch.required).includes(key) : decoded(field, wanted) === field) faults++;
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
