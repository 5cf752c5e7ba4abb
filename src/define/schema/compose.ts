// Builds one JSON Schema out of others.
import type { JsonObject } from '../../../machines/json.js';
import type { Shape } from './schema.js';
import { describesObject, mapChildren, propertiesOf, requiredOf } from './walk.js';

export type Nested = { readonly schema: JsonObject; readonly $defs: JsonObject };

/**
 * Prepares a schema to be put inside another. A `$ref` starts from the root, so the definitions are lifted out and
 * renamed with a prefix.
 */
export function nest(root: JsonObject, prefix: string): Nested {
  let refersToRoot = false;
  const relink = (node: JsonObject): JsonObject => {
    const relinked = mapChildren(node, relink);
    if (typeof node.$ref !== 'string' || !node.$ref.startsWith('#')) return relinked;
    const named = /^#\/(?:\$defs|definitions)\/(.*)/.exec(node.$ref);
    refersToRoot ||= !named;
    return { ...relinked, $ref: named ? `#/$defs/${prefix}_${named[1]}` : `#/$defs/${prefix}${node.$ref.slice(1)}` };
  };
  const { $defs, definitions, ...schema } = relink(root);
  const named = Object.entries({ ...(definitions as JsonObject), ...($defs as JsonObject) });
  const moved = Object.fromEntries(named.map(([name, definition]) => [`${prefix}_${name}`, definition]));
  return { schema, $defs: refersToRoot ? { ...moved, [prefix]: schema } : moved };
}

export function withDefs(schema: JsonObject, $defs: JsonObject): JsonObject {
  return Object.keys($defs).length > 0 ? { ...schema, $defs } : schema;
}

/** Adds `"@action": name` and the fields in `extra` to the front of an object's schema. */
export function addActionField(name: string, schema: JsonObject, extra: JsonObject = {}): JsonObject {
  return {
    ...schema,
    type: 'object',
    properties: { '@action': { type: 'string', enum: [name] }, ...extra, ...propertiesOf(schema) },
    required: ['@action', ...Object.keys(extra), ...requiredOf(schema)],
  };
}

/**
 * Wraps a shape in an object, under `key`. A checked value is the whole object, of which only that key has been
 * checked.
 */
export function wrapShape(key: string, inner: Shape, others: JsonObject = {}): Shape {
  const { schema, $defs } = nest(inner.json, key);
  return {
    json: withDefs({ type: 'object', properties: { [key]: schema, ...others }, required: [key] }, $defs),
    async check(value) {
      const fields = value as JsonObject;
      if (fields[key] === undefined) return { ok: false, problem: `"${key}" is missing.` };
      const checked = await inner.check(fields[key]);
      return checked.ok
        ? { ok: true, value: { ...fields, [key]: checked.value } }
        : { ok: false, problem: `in "${key}", ${checked.problem}` };
    },
  };
}

/**
 * Makes sure that a shape is an object's, since a reply is always an object. Any other value is wrapped under `value`.
 */
export function asObjectShape(shape: Shape): { shape: Shape; unwrap(checked: unknown): unknown } {
  return describesObject(shape.json)
    ? { shape, unwrap: (checked) => checked }
    : { shape: wrapShape('value', shape), unwrap: (checked) => (checked as { value: unknown }).value };
}
