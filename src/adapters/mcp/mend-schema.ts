// A provider refuses a whole request for one invalid schema, and servers often write theirs by hand.
// Mending only loosens a schema, and the server still checks its own arguments. A valid schema stays as it is.
import { isDeepStrictEqual } from 'node:util';
import { isJsonObject, type Json, type JsonObject } from '../../../machines/json.js';
import { listIn, objectIn } from '../../define/json/loose-json.js';
import { withUnicodePatterns } from '../../define/schema/pattern.js';
import { ANYTHING, type Expand, getExpander, mapChildren, propertiesOf } from '../../define/schema/walk.js';

const TYPE_SPELLINGS = {
  string: 'str text',
  integer: 'int long',
  number: 'float double',
  boolean: 'bool',
  array: 'list',
  object: 'dict map',
  null: 'none',
};
const TYPES = new Map(
  Object.entries(TYPE_SPELLINGS).flatMap(([type, others]) => [type, ...others.split(' ')].map((name) => [name, type])),
);

type Check = (value: Json | undefined) => boolean;

const isSchema: Check = (value) => isJsonObject(value) || typeof value === 'boolean';
const isFilledList: Check = (value) => listIn(value).length > 0;

const KEYWORDS: readonly (readonly [string, Check])[] = [
  ['title description format $ref $comment', (value) => typeof value === 'string'],
  ['minimum maximum exclusiveMinimum exclusiveMaximum', (value) => typeof value === 'number'],
  ['multipleOf', (value) => typeof value === 'number' && value > 0],
  [
    'minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties',
    (value) => Number.isInteger(value) && Number(value) >= 0,
  ],
  ['uniqueItems nullable deprecated readOnly writeOnly', (value) => typeof value === 'boolean'],
  ['enum anyOf oneOf allOf prefixItems', isFilledList],
  ['examples', Array.isArray],
  ['properties $defs definitions dependentSchemas', isJsonObject],
  ['dependentRequired', (value) => isJsonObject(value) && Object.values(value).every(Array.isArray)],
  [
    'items additionalProperties unevaluatedProperties unevaluatedItems propertyNames contains not if then else',
    isSchema,
  ],
  ['pattern', (pattern) => typeof pattern === 'string' && compiles(pattern)],
  ['patternProperties', (value) => isJsonObject(value) && Object.keys(value).every(compiles)],
  // The validator throws on an id that comes twice, and only references by path are followed.
  ['$id id $anchor', () => false],
];
const CHECKS = new Map(KEYWORDS.flatMap(([names, check]) => names.split(' ').map((name) => [name, check])));

export function mendSchema(schema: JsonObject): JsonObject {
  const mended = mendNode(schema);
  return withoutDeadRefs(mended, getExpander(mended));
}

function mendNode(written: JsonObject): JsonObject {
  const node = withRequiredListed(inCurrentDraft(written));
  const entries = Object.entries(node).flatMap(([keyword, value]): unknown[][] => {
    if (keyword !== 'type') return (CHECKS.get(keyword)?.(value) ?? true) ? [[keyword, value]] : [];
    const types = [value].flat().map((name) => TYPES.get(String(name).toLowerCase()));
    if (types.length === 0 || types.includes(undefined)) return [];
    return [[keyword, Array.isArray(value) ? [...new Set(types)] : types[0]]];
  });
  return mapChildren(Object.fromEntries(entries), mendNode);
}

/** Older drafts write a tuple as a list under `items`, and an open bound as a flag beside the bound. */
function inCurrentDraft(written: JsonObject): JsonObject {
  const node = { ...written };
  if (Array.isArray(node.items)) Object.assign(node, { prefixItems: node.items, items: node.additionalItems ?? {} });
  if (node.exclusiveMinimum === true) node.exclusiveMinimum = node.minimum;
  if (node.exclusiveMaximum === true) node.exclusiveMaximum = node.maximum;
  return node;
}

/** Gathers `required` from where people misplace it: among the properties, or as a flag on each of them. */
function withRequiredListed(node: JsonObject): JsonObject {
  const { required: misplaced, ...others } = objectIn(node.properties);
  const given = Array.isArray(misplaced) ? others : propertiesOf(node);
  const flagged = Object.keys(given).filter((name) => objectIn(given[name]).required === true);
  const named = [...listIn(node.required), ...listIn(misplaced), ...flagged].filter((name) => typeof name === 'string');
  const required = named.length > 0 || Array.isArray(node.required) ? [...new Set(named)] : undefined;
  const mended: Record<string, Json | undefined> = { ...node, required };
  if (!required) delete mended.required;
  if (!isJsonObject(node.properties)) return mended;
  // A required key that isn't listed would be dropped from every call as unknown.
  const properties = [...new Set([...Object.keys(given), ...named])].map((name) => {
    const property = Object.hasOwn(given, name) ? given[name] : {};
    return [name, typeof property === 'string' ? { type: property } : property];
  });
  return { ...mended, properties: Object.fromEntries(properties) };
}

function withoutDeadRefs(node: JsonObject, expand: Expand): JsonObject {
  const { $ref, ...rest } = node;
  const isDead = $ref !== undefined && expand([{ $ref }]).every((branch) => isDeepStrictEqual(branch, ANYTHING));
  return mapChildren(isDead ? rest : node, (child) => withoutDeadRefs(child, expand));
}

function compiles(pattern: string): boolean {
  try {
    return Boolean(new RegExp(String(withUnicodePatterns({ pattern }).pattern), 'u'));
  } catch {
    return false;
  }
}
