import { type AnyLoop, isLoop, type JsonObject } from 'loopchart';

function declaredBy(loop: AnyLoop): Readonly<Record<string, JsonObject>> {
  return ((isLoop(loop) && loop.optionsSchema?.properties) || {}) as Record<string, JsonObject>;
}

/** Those of the parent's options that this loop declares. */
export function optionsFor(loop: AnyLoop, options: object): object {
  const declared = declaredBy(loop);
  return Object.fromEntries(Object.entries(options).filter(([name]) => Object.hasOwn(declared, name)));
}

/** A schema of every option of these loops. None is required or has a default: the loop that runs sees to both. */
export function unionOfOptions(loops: readonly AnyLoop[]): JsonObject | undefined {
  const variants = new Map<string, JsonObject[]>();
  for (const loop of loops) {
    for (const [name, schema] of Object.entries(declaredBy(loop))) {
      variants.set(name, [...(variants.get(name) ?? []), schema]);
    }
  }
  if (variants.size === 0) return undefined;
  return {
    type: 'object',
    properties: Object.fromEntries([...variants].map(([name, schemas]) => [name, eitherOf(schemas)])),
  };
}

function eitherOf(schemas: readonly JsonObject[]): JsonObject {
  const rules = schemas.map(({ default: _default, description: _description, ...rule }) => JSON.stringify(rule));
  // A reference leads nowhere outside its own schema.
  const anyOf = [...new Set(rules)].map((rule): JsonObject => (rule.includes('"$ref"') ? {} : JSON.parse(rule)));
  const description = [...new Set(schemas.flatMap((schema) => schema.description ?? []))].join(' ');
  const [first = {}] = anyOf;
  const sharesType = first.type !== undefined && anyOf.every(({ type }) => type === first.type);
  return {
    ...(anyOf.length === 1 ? first : { ...(sharesType && { type: first.type ?? null }), anyOf }),
    ...(description && { description }),
  };
}
