/** Any value that JSON can hold. */
export type Json = string | number | boolean | null | readonly Json[] | JsonObject;

/** An object that JSON can hold. A key whose value is `undefined` counts as missing. */
export interface JsonObject {
  readonly [key: string]: Json | undefined;
}

/**
 * Returns a value's JSON type, such as `list` or `string`. Returns null for null and undefined, which could become any
 * type.
 */
export function nameJsonType(value: Json | undefined): string | null {
  if (value === null || value === undefined) return null;
  return Array.isArray(value) ? 'list' : typeof value;
}

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function jsonToText(value: Json): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}
