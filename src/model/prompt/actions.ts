// How actions are shown to a model, under each protocol.
import { isJsonObject, type Json, type JsonObject } from '../../../machines/json.js';
import type { Protocol, ToolSpec, Wording } from '../../../machines/prompt.js';
import * as templates from '../../../prompts/engine.generated.js';
import type { ActionSpec } from '../../define/action.js';
import { THOUGHT_FIELD } from '../../define/reserved-names.js';
import { addActionField, nest, withDefs } from '../../define/schema/compose.js';
import { propertiesOf, requiredOf } from '../../define/schema/walk.js';
import { render } from '../../define/template/template.js';
import { CALL_KEY, CALLS_KEY } from '../reply/wrappers.js';
import { defuse } from './text.js';
import { estimateTokens, type Size } from './tokens.js';

const MAX_THOUGHT_CHARS = 300;
const MAX_LISTED_CALLS = 16;

type Param = { name: string; type: string; required: boolean; description: string };

/**
 * Describes params as a list instead of as a JSON Schema, because small models answer a JSON Schema by repeating it.
 */
export function describeParams(schema: JsonObject): { params: Param[]; definitions: string } {
  const params = Object.entries(propertiesOf(schema)).map(([name, { description = '', ...type }]) => ({
    name,
    type: describeType(type),
    required: requiredOf(schema).includes(name),
    description: String(description),
  }));
  const definitions = schema.$defs ?? schema.definitions;
  return { params, definitions: definitions ? JSON.stringify(definitions) : '' };
}

/**
 * Puts common constraints into words, or returns false for one that goes without saying. A schema with any other
 * keyword is shown as JSON.
 */
const CONSTRAINTS = new Map<string, (value: Json | undefined) => string | false>([
  ['minimum', (value) => value !== Number.MIN_SAFE_INTEGER && `at least ${value}`],
  ['maximum', (value) => value !== Number.MAX_SAFE_INTEGER && `at most ${value}`],
  ['minLength', (value) => Number(value) > 1 && `at least ${value} characters`],
  ['maxLength', (value) => `at most ${value} characters`],
  ['minItems', (value) => (value === 1 ? 'not empty' : `at least ${value} items`)],
  ['maxItems', (value) => `at most ${value} items`],
  ['default', (value) => `${JSON.stringify(value)} by default`],
]);

function describeType(schema: JsonObject, isItem = false): string {
  const { type, enum: values, items, ...rest } = schema;
  if (Object.keys(rest).some((keyword) => !CONSTRAINTS.has(keyword))) return JSON.stringify(schema);
  const constraints = Object.entries(rest).flatMap(([keyword, value]) => CONSTRAINTS.get(keyword)?.(value) || []);
  let kind = [type ?? 'any JSON'].flat().join(' or ');
  if (Array.isArray(values)) kind = values.map((value) => JSON.stringify(value)).join(' or ');
  else if (isJsonObject(items)) kind = `list of ${describeType(items, true)}`;
  if (isItem && constraints.length > 0) return `${kind} (each ${constraints.join(', ')})`;
  return [kind, ...constraints].join(', ');
}

/** Describes actions for the prompt. Under `tools`, it has only what the tools' own descriptions don't say. */
export function describeActions(actions: readonly ActionSpec[], protocol: Protocol): string {
  const exampleOf = ({ name, example }: ActionSpec): string => {
    if (typeof example !== 'object') return example ?? '';
    return JSON.stringify(protocol === 'tools' ? example : { '@action': name, ...example });
  };
  const views = actions.map((action) => ({
    ...action,
    ...describeParams(action.shape.json),
    example: exampleOf(action),
  }));
  return defuse(render(templates.actions, { actions: views, described: protocol !== 'tools' }));
}

/** Tells the model how to write blocks. It shows the real nonce, since models copy a placeholder as it stands. */
export function describeBlocks(blocks: Wording['blocks'] = [], nonce: string): string {
  return render(templates.blocks, { blocks, nonce });
}

export type Offer = { readonly tools?: readonly ToolSpec[]; readonly schema?: JsonObject; readonly size: Size };

export const nothingOffered: Offer = { size: { chars: 0, tokens: 0 } };

export function buildTools(actions: readonly ActionSpec[]): Offer {
  const tools = actions.map(({ name, description, shape }) => ({
    name,
    description,
    parameters: shape.json,
  }));
  // A description at any depth may come from someone else's server, so the whole JSON is defused.
  const text = defuse(JSON.stringify(tools));
  return { tools: JSON.parse(text) as ToolSpec[], size: { chars: text.length, tokens: estimateTokens(text) } };
}

/**
 * Builds the schema of a reply under the `schema` protocol. The choice is nested under a key, because OpenAI wants an
 * object at the root and llama.cpp can't mix `properties` with `anyOf`.
 */
export function buildChoiceSchema(actions: readonly ActionSpec[], asList: boolean): Offer {
  // A small model can repeat itself in a thought without end; the bound makes the server close the string.
  const thought = { [THOUGHT_FIELD]: { type: 'string', maxLength: MAX_THOUGHT_CHARS } };
  const nested = actions.map(({ name, shape }) => ({ name, ...nest(shape.json, name) }));
  const call = { anyOf: nested.map(({ name, schema }) => addActionField(name, schema, thought)) };
  const $defs = Object.assign({}, ...nested.map((action) => action.$defs));
  const properties = asList
    ? { [CALLS_KEY]: { type: 'array', items: call, minItems: 1, maxItems: MAX_LISTED_CALLS } }
    : { [CALL_KEY]: call };
  const schema = withDefs({ type: 'object', properties, required: Object.keys(properties) }, $defs);
  return { ...nothingOffered, schema };
}
