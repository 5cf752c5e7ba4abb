import { Validator } from '@cfworker/json-schema';
import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import type { Json, JsonObject } from '../../../machines/json.js';
import { frozenCopy, mutableCopy, toShownJson } from '../json/copy.js';
import { toFailure } from '../json/failure.js';
import { findStringForm, revive, withoutKinds } from './non-json.js';
import { withUnicodePatterns } from './pattern.js';
import { convertValibotSchema } from './valibot.js';
import { withRootInlined } from './walk.js';

export { propertiesOf, requiredOf } from './walk.js';

/** A JSON Schema, written as a plain object. */
export type JsonSchema = { readonly [keyword: string]: unknown; readonly '~standard'?: never };

/**
 * A valibot schema, any Standard Schema that can give its JSON Schema (such as one of zod 4.2 or later), or a raw JSON
 * Schema.
 */
export type Schema<Value = unknown> = StandardSchemaV1<unknown, Value> | JsonSchema;

export type Checked = { readonly ok: true; readonly value: unknown } | { readonly ok: false; readonly problem: string };

/** A schema of any kind, ready to show to a model and to check what comes back. */
export interface Shape {
  readonly json: JsonObject;
  check(value: Json): Checked | Promise<Checked>;
}

const MAX_PROBLEMS = 8;
const MAX_PROBLEM_CHARS = 300;

const zodOptions = {
  unrepresentable: 'any',
  override({ zodSchema, jsonSchema }: { zodSchema: { _zod: { def: { type: string } } }; jsonSchema: object }): void {
    Object.assign(jsonSchema, findStringForm(zodSchema._zod.def.type));
  },
};

const shapes = new WeakMap<Schema, Shape>();

/** Converts a schema of any kind to a `Shape`, once for each schema object. `owner` names the schema in errors. */
export function compileShape(schema: Schema, owner: string): Shape {
  let shape = shapes.get(schema);
  if (!shape) {
    shape = isStandard(schema) ? compileStandardSchema(schema, owner) : compileRawSchema(schema, owner);
    shapes.set(schema, shape);
  }
  return shape;
}

function isStandard(schema: Schema): schema is StandardSchemaV1 {
  return Object(schema)['~standard'] !== undefined;
}

function compileStandardSchema(schema: StandardSchemaV1, owner: string): Shape {
  const { $schema: _dialect, ...given } = extractJsonSchema(schema, owner);
  const marked = withRootInlined(toShownJson(given) as JsonObject);
  const json = withoutKinds(marked);
  const isAllJson = JSON.stringify(json) === JSON.stringify(marked);
  return {
    json,
    // This returns a promise only if the schema is async, so that a bad response to a wait can be refused at once.
    check(value) {
      const crashed = (thrown: unknown): Checked => reportProblems([['', toFailure(thrown).message]]);
      try {
        // A transform may change its input in place, or throw on what a model wrote.
        const result = schema['~standard'].validate(isAllJson ? mutableCopy(value) : revive(value, marked));
        return result instanceof Promise ? result.then(toChecked, crashed) : toChecked(result);
      } catch (thrown) {
        return crashed(thrown);
      }
    },
  };
}

function toChecked(result: StandardSchemaV1.Result<unknown>): Checked {
  if (!result.issues) return { ok: true, value: result.value };
  const keyOf = (part: PropertyKey | StandardSchemaV1.PathSegment): string =>
    String(typeof part === 'object' ? part.key : part);
  return reportProblems(result.issues.map(({ path = [], message }) => [path.map(keyOf).join('.'), message]));
}

function extractJsonSchema(schema: StandardSchemaV1, owner: string): Record<string, unknown> {
  const standard: StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props> = schema['~standard'];
  if (standard.vendor === 'valibot') return convertValibotSchema(schema as never);
  if (standard.jsonSchema) return standard.jsonSchema.input({ target: 'draft-2020-12', libraryOptions: zodOptions });
  throw new TypeError(`${owner} can't give its JSON Schema. Use valibot, zod 4.2 or later, or a raw JSON Schema.`);
}

function compileRawSchema(schema: JsonSchema, owner: string): Shape {
  if (typeof schema !== 'object' || Object.values(schema ?? {}).some((field) => Object(field)['~standard'])) {
    throw new TypeError(`${owner} is not a schema. Wrap its fields, as in v.object({ … }).`);
  }
  const { $schema: _dialect, ...json } = frozenCopy<JsonObject>(schema, owner);
  let validator: Validator | undefined;
  return {
    json: withRootInlined(json),
    check(value) {
      // The validator writes on its schema, so it gets a copy.
      validator ??= new Validator(mutableCopy(withUnicodePatterns(json)), '2020-12', false);
      const { valid, errors } = validator.validate(value);
      if (valid) return { ok: true, value };
      const causes = errors.filter(({ keyword }) => !['properties', 'items', '$ref'].includes(keyword));
      return reportProblems(
        causes.map(({ instanceLocation, error }) => [instanceLocation.slice(2).replaceAll('/', '.'), error]),
      );
    },
  };
}

function reportProblems(problems: readonly (readonly [path: string, message: string])[]): Checked {
  const lines = problems
    .slice(0, MAX_PROBLEMS)
    .map(([path, message]) => `${path && `${path}: `}${message}`.slice(0, MAX_PROBLEM_CHARS));
  return { ok: false, problem: lines.join('; ') };
}
