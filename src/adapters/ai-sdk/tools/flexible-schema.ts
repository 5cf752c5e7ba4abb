// The AI SDK takes more kinds of schema than an action does. These functions turn each kind into one that it takes.
import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec';
import { DefinitionError } from '../../../define/checks.js';
import { toFailure } from '../../../define/json/failure.js';
import type { JsonSchema, Schema } from '../../../define/schema/schema.js';
import { describeZod } from './older-zod.js';

type Validation = { readonly success: true; readonly value: unknown } | { readonly success: false; error: unknown };
type Validate = StandardSchemaV1.Props['validate'];

/** What `jsonSchema()`, `zodSchema()` and `valibotSchema()` give. */
interface SdkSchema {
  readonly jsonSchema: JsonSchema;
  readonly validate?: (value: unknown) => Validation | PromiseLike<Validation>;
}

type Standard = { readonly '~standard': StandardSchemaV1.Props & Partial<StandardJSONSchemaV1.Props> };

/** `owner` names the schema in errors. */
export function convertSchema(given: object, owner: string): Schema {
  const schema = unwrapLazy(given);
  if ('~standard' in schema) {
    const { vendor, jsonSchema, validate } = schema['~standard'];
    if (vendor === 'zod' && !jsonSchema) return createStandard(describeZod(schema), validate);
    // Valibot's `toStandardJsonSchema` keeps the vendor's name, but is no valibot schema.
    if (vendor === 'valibot' && jsonSchema && !('kind' in schema))
      return createStandard(jsonSchema.input({ target: 'draft-2020-12' }), validate);
    return schema;
  }
  const json = schema.jsonSchema;
  if (!json) throw new DefinitionError(`${owner} is not a schema. Use zod, valibot or the AI SDK's jsonSchema().`);
  if (typeof json.then === 'function')
    throw new DefinitionError(`${owner} gives its JSON Schema as a promise. Await that, and pass it to jsonSchema().`);
  const validate = findValidator(schema);
  return validate ? createStandard(json, validate) : json;
}

/** Gives undefined for a JSON Schema that came with no `validate`. */
export function findValidator(given: object): Validate | undefined {
  const schema = unwrapLazy(given);
  if ('~standard' in schema) return schema['~standard'].validate;
  const { validate } = schema;
  if (!validate) return undefined;
  return (value) => {
    const result = validate(value);
    return 'success' in result ? convertValidation(result) : Promise.resolve(result).then(convertValidation);
  };
}

/** Calls a lazy schema to get the real one. An ArkType schema is a function too, but isn't lazy. */
function unwrapLazy(schema: object): Standard | SdkSchema {
  return typeof schema === 'function' && !('~standard' in schema) ? schema() : (schema as Standard | SdkSchema);
}

function convertValidation(result: Validation): StandardSchemaV1.Result<unknown> {
  if (result.success) return { value: result.value };
  const { issues } = Object(result.error);
  return { issues: Array.isArray(issues) ? issues : [{ message: toFailure(result.error).message }] };
}

function createStandard(json: JsonSchema, validate: Validate): Standard {
  const describe = (): JsonSchema => json;
  return { '~standard': { version: 1, vendor: 'ai-sdk', validate, jsonSchema: { input: describe, output: describe } } };
}
