import { type JsonSchema, type OverrideSchemaContext, toJsonSchema } from '@valibot/to-json-schema';
import { type GenericSchema, getDescription } from 'valibot';
import { findStringForm } from './non-json.js';

type Field = GenericSchema & { readonly wrapped?: Field };

/**
 * Converts a valibot schema to JSON Schema. What that can't express is left out of the prompt, though valibot still
 * checks it.
 */
export function convertValibotSchema(schema: GenericSchema): Record<string, unknown> {
  return { ...toJsonSchema(schema, { typeMode: 'input', errorMode: 'ignore', overrideSchema: complete }) };
}

function complete({ valibotSchema, jsonSchema }: OverrideSchemaContext): JsonSchema | undefined {
  if (!('entries' in valibotSchema)) return findStringForm(valibotSchema.type);
  const fields = valibotSchema.entries as Record<string, Field>;
  // The converter stops at a pipe's first transformation, and so misses a description that follows it.
  const properties = Object.entries(jsonSchema.properties ?? {}).map(([key, property]) => {
    const description = findDescription(fields[key]);
    return [key, description ? { ...Object(property), description } : property];
  });
  // Otherwise a loose object would look like one whose unknown keys are dropped.
  const extras = valibotSchema.type === 'loose_object' && { additionalProperties: true };
  return { ...jsonSchema, properties: Object.fromEntries(properties), ...extras };
}

function findDescription(field: Field | undefined): string | undefined {
  return field && (getDescription(field) ?? findDescription(field.wrapped));
}
