// Providers want a tool's params as one plain object, so the alternatives of a union are shown as one.
import type { Json, JsonObject } from '../../../machines/json.js';
import { listIn, objectIn } from '../json/loose-json.js';
import { withDefs } from './compose.js';
import type { Shape } from './schema.js';
import { describesObject, getExpander, hasType, propertiesOf, requiredOf } from './walk.js';

const originals = new WeakMap<JsonObject, JsonObject>();

/**
 * Returns the union that `asOneObject` made this schema from, or else the schema itself. Only the union says exactly
 * what each alternative takes.
 */
export function getOriginalSchema(schema: JsonObject): JsonObject {
  return originals.get(schema) ?? schema;
}

/**
 * Gives a shape one plain object as its JSON Schema, without changing how it checks values. Returns undefined if the
 * shape takes no objects.
 */
export function asOneObject(shape: Shape): Shape | undefined {
  const { json } = shape;
  if (describesObject(json) && !json.anyOf && !json.oneOf && !json.allOf) return shape;
  const branches = getExpander(json)([json]).filter((branch) => hasType(branch, 'object') || describesObject(branch));
  if (branches.length === 0) return undefined;
  const keys = [...new Set(branches.flatMap((branch) => Object.keys(propertiesOf(branch))))];
  const others = branches.map((branch) => branch.additionalProperties).filter(Boolean);
  const object = {
    type: 'object',
    ...(json.description && { description: json.description }),
    properties: Object.fromEntries(keys.map((key) => [key, mergeField(key, keys, branches)])),
    required: keys.filter((key) => branches.every((branch) => requiredOf(branch).includes(key))),
    ...(others.length > 0 && { additionalProperties: others.length === 1 ? others[0] : true }),
    ...(json.definitions && { definitions: json.definitions }),
  };
  const shown = withDefs(object, objectIn(json.$defs));
  originals.set(shown, json);
  return { ...shape, json: shown };
}

const has = (branch: JsonObject, key: string): boolean => Object.hasOwn(propertiesOf(branch), key);

function listAllowedValues(field: JsonObject | undefined): readonly Json[] {
  return field?.const === undefined ? listIn(field?.enum) : [field.const];
}

function mergeField(key: string, keys: readonly string[], branches: readonly JsonObject[]): JsonObject {
  const holders = branches.filter((branch) => has(branch, key));
  const fields = holders.map((branch) => propertiesOf(branch)[key] as JsonObject);
  const forms = [...new Map(fields.map(({ description: _, ...form }) => [JSON.stringify(form), form])).values()];
  const isChoice = forms.every((form) => listAllowedValues(form).length > 0);
  const choice = isChoice ? { enum: [...new Set(forms.flatMap(listAllowedValues))] } : { anyOf: forms };
  const notes = [...new Set(fields.map((field) => field.description)), describeWhenGiven(holders, keys, branches)];
  const description = notes.filter(Boolean).join(' ');
  return { ...(forms.length === 1 ? forms[0] : choice), ...(description && { description }) };
}

/** Writes a sentence for the model on which alternatives a field belongs to. */
function describeWhenGiven(
  holders: readonly JsonObject[],
  keys: readonly string[],
  branches: readonly JsonObject[],
): string {
  if (holders.length === branches.length) return '';
  const label = keys.find((key) => branches.every((branch) => listAllowedValues(propertiesOf(branch)[key]).length > 0));
  if (label) {
    const values = holders.flatMap((branch) => listAllowedValues(propertiesOf(branch)[label]));
    return `Give it when ${label} is ${values.map((value) => JSON.stringify(value)).join(' or ')}.`;
  }
  const rivals = keys.filter((key) => !holders.some((branch) => has(branch, key)));
  return rivals.length > 0 ? `Not with ${rivals.join(' or ')}.` : '';
}
