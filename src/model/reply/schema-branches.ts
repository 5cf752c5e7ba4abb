import { isJsonObject, type Json, type JsonObject } from '../../../machines/json.js';
import { listIn } from '../../define/json/loose-json.js';

/** Gives the plain alternatives of some schemas: no `$ref`, `allOf`, `anyOf` or `oneOf` is left at their top. */
export type Expand = (schemas: readonly (Json | undefined)[]) => JsonObject[];

export const ANYTHING: JsonObject = { additionalProperties: true };

export const propertiesOf = (schema: JsonObject): JsonObject =>
  isJsonObject(schema.properties) ? schema.properties : {};

export function createExpand(root: JsonObject): Expand {
  const known = new Map<JsonObject, JsonObject[]>();
  const expand: Expand = (schemas) => [...new Set(schemas.flatMap(branchesOf))];

  function branchesOf(schema: Json | undefined): JsonObject[] {
    if (!isJsonObject(schema)) return schema === false ? [] : [ANYTHING];
    const cached = known.get(schema);
    if (cached) return cached;
    // Ends a cycle of references.
    known.set(schema, []);
    const { $ref, allOf, anyOf, oneOf, ...own } = schema;
    const choices = [anyOf, oneOf].filter(Array.isArray);
    const parts = typeof $ref === 'string' ? [resolve($ref, root), ...listIn(allOf)] : listIn(allOf);
    const branches = [...choices.map(expand), ...parts.map(branchesOf)].reduce(
      (merged, next) => merged.flatMap((left) => next.map((right) => merge(left, right))),
      [own],
    );
    known.set(schema, branches);
    return branches;
  }

  return expand;
}

function resolve(reference: string, root: JsonObject): Json | undefined {
  const [base, ...steps] = reference.split('/');
  if (base !== '#') return undefined;
  return steps.reduce<Json | undefined>((node, step) => {
    const key = step.replaceAll('~1', '/').replaceAll('~0', '~');
    return Object.entries(node ?? {}).find(([name]) => name === key || encodeURIComponent(name) === key)?.[1];
  }, root);
}

function merge(left: JsonObject, right: JsonObject): JsonObject {
  const inherited = propertiesOf(left);
  const added = Object.entries(propertiesOf(right)).map(([key, schema]) => [
    key,
    Object.hasOwn(inherited, key) ? { allOf: [inherited[key], schema] } : schema,
  ]);
  return {
    ...left,
    ...right,
    properties: { ...inherited, ...Object.fromEntries(added) },
    required: [...listIn(left.required), ...listIn(right.required)],
  };
}

/** Whether a value is of a branch's type and among its listed values. Its contents aren't looked at. */
export function admits(branch: JsonObject, value: Json | undefined): boolean {
  if (value === null && branch.nullable === true) return true;
  const type = value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value;
  const types = [branch.type ?? type].flat();
  if (!types.includes(type) && !(types.includes('integer') && Number.isInteger(value))) return false;
  const listed = branch.const === undefined ? branch.enum : [branch.const];
  const mayEqual = (option: Json): boolean =>
    type === 'array' || type === 'object' ? typeof option === 'object' : option === value;
  return listed === undefined || listIn(listed).some(mayEqual);
}
