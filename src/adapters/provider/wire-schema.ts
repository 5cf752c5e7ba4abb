import type { Json, JsonObject } from '../../../machines/json.js';
import { listIn, objectIn } from '../../define/json/loose-json.js';
import { hasType, mapChildren, mergeSchemas } from '../../define/schema/walk.js';
import { cached } from './cached.js';

// Rewrites a JSON Schema into forms that servers accept. These may allow more than the original, since replies are
// always validated against the original.

type Draft = Record<string, Json | undefined>;

/** The largest length limit that is sent. llama.cpp unrolls a limit into its grammar, and refuses a large one. */
const longestRepeat = 1000;
/** The patterns that llama.cpp turns into a sound grammar: anchored, with no escape, wildcard, negation or lookaround. */
const plainPattern = /^\^(?:[\w @:/-]|\[[\w @:/.+-]+\]|[+*?]|\{\d{1,3}(?:,\d{0,3})?\})+\$$/;
const rootName = 'schema_root';
const strictFormats = ['date-time', 'time', 'date', 'duration', 'email', 'hostname', 'ipv4', 'ipv6', 'uuid'];
const strictKeywords = new Set(
  `type description enum anyOf properties required additionalProperties items minItems maxItems minLength maxLength
  pattern format minimum maximum exclusiveMinimum exclusiveMaximum multipleOf $ref $defs definitions`.split(/\s+/),
);

/**
 * The schema in terms that every server takes. A constraint that some reject moves into the field's description, in a
 * tool's schema as well as in a reply's. Most patterns do, since llama.cpp can't take them.
 */
function toPortableSchema(schema: JsonObject): JsonObject {
  // llama.cpp follows no reference to the root, so a recursive root gets a copy among the definitions.
  let recursive = false;
  const convert = (node: JsonObject): JsonObject => {
    if (node.$ref !== '#') return mapChildren(simplify(node), convert);
    recursive = true;
    return { ...node, $ref: `#/$defs/${rootName}` };
  };
  const portable = convert(schema);
  const { $defs, definitions, ...root } = portable;
  return recursive ? { ...portable, $defs: { ...objectIn($defs), [rootName]: root } } : portable;
}

function simplify(schema: JsonObject): JsonObject {
  const { $schema, $id, oneOf, const: constant, ...rest } = mergeAllOf(schema);
  const node: Draft = { ...rest };
  if (oneOf) node.anyOf ??= oneOf;
  if (constant !== undefined) node.enum = [constant];
  if (Array.isArray(node.enum)) node.type ??= inferType(node.enum);
  if (node.type === undefined) delete node.type;
  if (typeof node.pattern === 'string' && !plainPattern.test(node.pattern)) describe(node, 'pattern');
  for (const bound of ['minLength', 'maxLength', 'minItems', 'maxItems']) {
    if (Number(node[bound]) > longestRepeat) describe(node, bound);
  }
  if (hasType(node, 'array')) withOneItemSchema(node);
  return distribute(node);
}

/** OpenAI wants every array to have `items`, as one schema. So a tuple allows any of its items, and says their order. */
function withOneItemSchema(node: Draft): void {
  const { prefixItems, items, additionalItems } = node;
  const places = listIn(prefixItems ?? items);
  const rest = Array.isArray(items) ? additionalItems : items;
  delete node.prefixItems;
  delete node.additionalItems;
  if (rest === false) node.maxItems ??= places.length;
  const isClosed = Number(node.maxItems) <= places.length;
  const kinds = [...places, ...(isClosed || (places.length > 0 && rest === undefined) ? [] : [rest])].map(objectIn);
  const distinct = withoutRepeats(kinds);
  node.items = distinct.length > 1 ? { anyOf: distinct } : (distinct[0] ?? {});
  if (distinct.length === 1 || places.length === 0) return;
  node['in this order'] = places
    .map((place) => objectIn(place).description ?? objectIn(place).type ?? 'any')
    .join(', ');
  describe(node, 'in this order');
}

/**
 * Converts a tool's params. OpenAI and Anthropic want an object and no union at the root, so the fields of a union's
 * branches are merged.
 */
export const toToolSchema = cached((parameters: JsonObject): JsonObject => {
  const { anyOf, ...root } = toPortableSchema(parameters);
  const branches = listIn(anyOf).map(objectIn);
  const names = new Set(branches.flatMap((branch) => Object.keys(objectIn(branch.properties))));
  if (names.size === 0) return { type: 'object', properties: {}, ...root };
  const fields = [...names].map((name) => {
    const kinds = branches.flatMap((branch) => objectIn(branch.properties)[name] ?? []);
    const distinct = withoutRepeats(kinds);
    return [name, distinct.length > 1 ? { anyOf: distinct } : distinct[0]];
  });
  const required = [...names].filter((name) => branches.every((branch) => listIn(branch.required).includes(name)));
  return { ...root, type: 'object', properties: Object.fromEntries(fields), required };
});

/** A reply's schema, in the strict form if that is wanted and exists. */
export function toReplySchema(schema: JsonObject, wantsStrict: boolean): { strict?: true; schema: JsonObject } {
  const strict = wantsStrict && toCachedStrict(schema);
  return strict ? { strict: true, schema: strict } : { schema: toCachedPortable(schema) };
}

const toCachedStrict = cached(toStrictSchema);
const toCachedPortable = cached(toPortableSchema);

function withoutRepeats(schemas: readonly Json[]): Json[] {
  return [...new Map(schemas.map((schema) => [JSON.stringify(schema), schema])).values()];
}

/** The form that OpenAI's strict mode needs, or null when it has none: strict mode knows no records or "any". */
function toStrictSchema(schema: JsonObject): JsonObject | null {
  let expressible = true;
  const close = (given: JsonObject): JsonObject => {
    if (isOpen(given)) expressible = false;
    if (given.$ref) return { $ref: given.$ref };
    const node: Draft = Object.fromEntries(Object.entries(given).filter(([keyword]) => strictKeywords.has(keyword)));
    if (node.format && !strictFormats.includes(String(node.format))) describe(node, 'format');
    const closed = mapChildren(node, close);
    if (!hasType(closed, 'object')) return closed;
    const required = listIn(closed.required);
    const fields = Object.entries(objectIn(closed.properties)).map(([name, field]): [string, JsonObject] => [
      name,
      required.includes(name) ? objectIn(field) : makeNullable(objectIn(field)),
    ]);
    const properties = Object.fromEntries(fields);
    return { ...closed, properties, required: Object.keys(properties), additionalProperties: false };
  };
  const strict = close(toPortableSchema(schema));
  return expressible && strict.type === 'object' ? strict : null;
}

function isOpen(node: JsonObject): boolean {
  const { type, anyOf, $ref, properties, additionalProperties: others } = node;
  if (node.allOf || node.patternProperties || !(type || anyOf || $ref)) return true;
  if (!hasType(node, 'object') || others === false) return false;
  return Boolean(others) || Object.keys(objectIn(properties)).length === 0;
}

function makeNullable(node: JsonObject): JsonObject {
  const { description, ...rest } = node;
  const branches = Object.keys(rest).length === 1 && rest.anyOf ? listIn(rest.anyOf) : [rest];
  if (branches.some((branch) => hasType(objectIn(branch), 'null'))) return node;
  return { anyOf: [...branches, { type: 'null' }], ...(description && { description }) };
}

/** llama.cpp can't mix `properties` with `anyOf`, so each branch gets its own copy of them. */
function distribute(node: JsonObject): JsonObject {
  if (!node.anyOf || !node.properties) return node;
  const { anyOf, description, $defs, definitions, ...shared } = node;
  const branches = listIn(anyOf).map(objectIn);
  if (branches.some((branch) => branch.$ref)) return node;
  return {
    anyOf: branches.map((branch) => mergeSchemas(shared, branch)),
    ...(description && { description }),
    ...($defs && { $defs }),
    ...(definitions && { definitions }),
  };
}

function mergeAllOf(schema: JsonObject): JsonObject {
  const { allOf, ...rest } = schema;
  const parts = listIn(allOf).map((part) => mergeAllOf(objectIn(part)));
  const mergeable = parts.length === 1 || (parts.length > 1 && parts.every((part) => part.properties));
  return mergeable ? parts.reduce(mergeSchemas, rest) : schema;
}

function describe(node: Draft, keyword: string): void {
  node.description = `${node.description ?? ''} (${keyword}: ${node[keyword]})`.trim();
  delete node[keyword];
}

function inferType(values: readonly Json[]): Json | undefined {
  const types = [...new Set(values.map((value) => (value === null ? 'null' : typeof value)))];
  if (types.includes('object')) return undefined;
  return types.length === 1 ? types[0] : types;
}
