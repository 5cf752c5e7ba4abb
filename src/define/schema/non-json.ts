// Dates and big integers, which a schema may want and JSON can't hold. A model writes them as strings.
import { isJsonObject, type Json, type JsonObject } from '../../../machines/json.js';
import { admits, getExpander, itemSchema, mapChildren, propertiesOf } from './walk.js';

/** A keyword of our own, which marks a string in a JSON Schema as a date or a big integer. No model is shown it. */
const KIND = 'x-kind';
const ISO_DATE = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/;

interface Kind {
  readonly schema: JsonObject;
  readonly wanted: string;
  read(text: string): unknown;
}

const kinds = new Map<unknown, Kind>([
  ['date', { schema: { format: 'date-time' }, wanted: 'a date, such as "2025-03-01T09:30:00Z"', read: readDate }],
  [
    'bigint',
    {
      schema: { pattern: '^-?[0-9]+$' },
      wanted: 'a whole number',
      read: (text) => (/^-?\d{1,1000}$/.test(text) ? BigInt(text) : undefined),
    },
  ],
]);

/** A time with no zone is UTC, so that it means the same wherever the run goes on. */
function readDate(text: string): Date | undefined {
  const [, day = '', time = '00:00', zone = 'Z'] = ISO_DATE.exec(text) ?? [];
  const date = new Date(`${day}T${time}${zone}`);
  // JavaScript reads February 30 as a day in March.
  return !Number.isNaN(date.getTime()) && new Date(day).toISOString().startsWith(day) ? date : undefined;
}

/** Returns the JSON Schema of the string that stands for a `date` or a `bigint`, or undefined for any other type. */
export function findStringForm(type: unknown): JsonObject | undefined {
  const kind = kinds.get(type);
  return kind && { type: 'string', ...kind.schema, [KIND]: String(type) };
}

export function withoutKinds({ [KIND]: _kind, ...schema }: JsonObject): JsonObject {
  return mapChildren(schema, withoutKinds);
}

/** Returns a copy of `value` in which the marked strings are dates and big integers. Throws if one can't be read. */
export function revive(value: Json, root: JsonObject): unknown {
  const expand = getExpander(root);
  function copy(item: Json | undefined, schemas: readonly (Json | undefined)[], path: readonly unknown[]): unknown {
    const branches = expand(schemas.filter((schema) => schema !== undefined));
    if (Array.isArray(item))
      return item.map((member, index) =>
        copy(
          member,
          branches.map((branch) => itemSchema(branch, index)),
          [...path, index],
        ),
      );
    if (isJsonObject(item)) {
      const possible = branches.filter((branch) => agreesOnConstants(branch, item));
      const fields = Object.entries(item).map(([key, field]) => [
        key,
        copy(
          field,
          possible.map((branch) => propertiesOf(branch)[key] ?? branch.additionalProperties),
          [...path, key],
        ),
      ]);
      return Object.fromEntries(fields);
    }
    const kind = branches.map((branch) => kinds.get(branch[KIND])).find(Boolean);
    if (!kind || branches.some((branch) => !branch[KIND] && admits(branch, item))) return item;
    const read = kind.read(String(item));
    if (read === undefined) throw new Error(`${path.join('.')}: Expected ${kind.wanted}.`);
    return read;
  }
  return copy(value, [root], []);
}

function agreesOnConstants(branch: JsonObject, value: JsonObject): boolean {
  return Object.entries(propertiesOf(branch)).every(
    ([key, field]) => field.const === undefined || (value[key] ?? field.const) === field.const,
  );
}
