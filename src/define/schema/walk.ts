// The one place that knows how JSON Schemas hold, refer to and combine each other.
import { isJsonObject, type Json, type JsonObject } from '../../../machines/json.js';
import { listIn, objectIn } from '../json/loose-json.js';

/** Expands schemas into their plain alternatives, which have no `$ref`, `allOf`, `anyOf` or `oneOf` at the top. */
export type Expand = (schemas: readonly (Json | undefined)[]) => JsonObject[];

export const ANYTHING: JsonObject = { additionalProperties: true };

const NAMED_CHILDREN = ['properties', 'patternProperties', 'dependentSchemas', '$defs', 'definitions'];
const CHILDREN = `anyOf oneOf allOf not if then else items prefixItems additionalItems unevaluatedItems contains
  additionalProperties unevaluatedProperties propertyNames`.split(/\s+/);

const expanders = new WeakMap<JsonObject, Expand>();

export function propertiesOf(schema: JsonObject): Readonly<Record<string, JsonObject>> {
  return objectIn(schema.properties) as Record<string, JsonObject>;
}

export function requiredOf(schema: JsonObject): readonly string[] {
  return listIn(schema.required) as string[];
}

export function itemSchema(branch: JsonObject, index: number): Json | undefined {
  if (Array.isArray(branch.items)) return branch.items[index] ?? branch.additionalItems;
  return listIn(branch.prefixItems)[index] ?? branch.items;
}

export function hasType({ type }: JsonObject, name: string): boolean {
  return type === name || listIn(type).includes(name);
}

/** A copy with each direct subschema converted. Data, such as a `default`, is left alone. */
export function mapChildren(node: JsonObject, convert: (child: JsonObject) => JsonObject): JsonObject {
  const member = (child: Json | undefined): Json => (child === false ? child : convert(objectIn(child)));
  const converted = Object.entries(node).map(([keyword, value]) => {
    if (NAMED_CHILDREN.includes(keyword)) {
      const named = Object.entries(objectIn(value)).map(([name, child]) => [name, member(child)]);
      return [keyword, Object.fromEntries(named)];
    }
    if (!CHILDREN.includes(keyword)) return [keyword, value];
    return [keyword, Array.isArray(value) ? value.map(member) : isJsonObject(value) ? convert(value) : value];
  });
  return Object.fromEntries(converted);
}

/**
 * Merges the fields of two schemas. If both have any other keyword, the second wins, so the result may allow more than
 * both do.
 */
export function mergeSchemas(first: JsonObject, second: JsonObject): JsonObject {
  if (!first.properties && !second.properties) return { ...first, ...second, ...mergeRequired(first, second) };
  const inherited = propertiesOf(first);
  const added = Object.entries(propertiesOf(second)).map(([key, schema]) => [
    key,
    Object.hasOwn(inherited, key) ? mergeSchemas(objectIn(inherited[key]), objectIn(schema)) : schema,
  ]);
  const properties = { ...inherited, ...Object.fromEntries(added) };
  return { type: 'object', ...first, ...second, properties, required: [], ...mergeRequired(first, second) };
}

function mergeRequired(first: JsonObject, second: JsonObject): JsonObject {
  const required = [...new Set([...requiredOf(first), ...requiredOf(second)])];
  return required.length > 0 ? { required } : {};
}

/** Returns the function that expands the schemas inside `root`. It caches each result. */
export function getExpander(root: JsonObject): Expand {
  const made = expanders.get(root);
  if (made) return made;
  const known = new Map<JsonObject, JsonObject[]>();
  const expand: Expand = (schemas) => [...new Set(schemas.flatMap(branchesOf))];

  function branchesOf(schema: Json | undefined): JsonObject[] {
    if (!isJsonObject(schema)) return schema === false ? [] : [ANYTHING];
    const cached = known.get(schema);
    if (cached) return cached;
    // An empty placeholder ends a cycle of references.
    known.set(schema, []);
    const { $ref, allOf, anyOf, oneOf, ...plain } = schema;
    const choices = [anyOf, oneOf].filter(Array.isArray);
    const parts = typeof $ref === 'string' ? [resolve($ref, root), ...listIn(allOf)] : listIn(allOf);
    const branches = [...choices.map(expand), ...parts.map(branchesOf)].reduce(
      (merged, next) => merged.flatMap((left) => next.map((right) => mergeSchemas(left, right))),
      [plain],
    );
    known.set(schema, branches);
    return branches;
  }

  expanders.set(root, expand);
  return expand;
}

/**
 * Replaces a root that is only a `$ref` with the definition that it refers to. zod writes such a root for a schema with
 * an id.
 */
export function withRootInlined(root: JsonObject): JsonObject {
  const { $ref, ...rest } = root;
  if (typeof $ref !== 'string') return root;
  const inlined = { ...objectIn(resolve($ref, root)), ...rest };
  const { $defs, ...schema } = inlined;
  if (JSON.stringify(inlined).includes($ref)) return inlined;
  const used = Object.entries(objectIn($defs)).filter(([name]) => `#/$defs/${name}` !== $ref);
  return used.length > 0 ? { ...schema, $defs: Object.fromEntries(used) } : schema;
}

function resolve(reference: string, root: JsonObject): Json | undefined {
  const [base, ...steps] = reference.split('/');
  if (base !== '#') return undefined;
  return steps.reduce<Json | undefined>((node, step) => {
    const key = step.replaceAll('~1', '/').replaceAll('~0', '~');
    return Object.entries(node ?? {}).find(([name]) => name === key || encodeURIComponent(name) === key)?.[1];
  }, root);
}

/** Whether a value is of a branch's type and among its listed values. Its contents aren't looked at. */
export function admits(branch: JsonObject, value: Json | undefined): boolean {
  if (value === null && branch.nullable === true) return true;
  const type = value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value;
  const isOfType = !branch.type || hasType(branch, type) || (hasType(branch, 'integer') && Number.isInteger(value));
  if (!isOfType) return false;
  const listed = branch.const === undefined ? branch.enum : [branch.const];
  const mayEqual = (option: Json): boolean =>
    type === 'array' || type === 'object' ? typeof option === 'object' : option === value;
  return listed === undefined || listIn(listed).some(mayEqual);
}

export function describesObject({ type, properties }: JsonObject): boolean {
  return type === 'object' || (type === undefined && properties !== undefined);
}
