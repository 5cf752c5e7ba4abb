// A loop's `options` schema, as flags.
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { JsonObject, Loop } from 'loopchart';
import { compileShape, propertiesOf, requiredOf } from '../../src/define/schema/schema.js';
import { UsageError } from '../exit.js';
import { json } from '../flags.js';
import { oneLine } from '../terminal/text.js';

interface Value {
  readonly hint: string;
  parse(text: string): unknown;
}

/** Adds the flags. After parsing, the function that it returns gives the loop's checked options. */
export function addOptionFlags(command: Command, loop: Loop): () => Promise<Record<string, unknown>> {
  const schema = loop.optionsSchema ?? {};
  const given: Record<string, unknown> = {};
  const flags = new Map<string, string>();
  const add = (option: Option, take: (text: string) => void): void => {
    command.addOption(option.helpGroup(`Options of ${loop.name}:`).argParser(take));
  };

  for (const [key, declared] of Object.entries(propertiesOf(schema))) {
    const property = withoutNull(declared);
    const name = freeName(key, command);
    const help = helpOf(declared, property, requiredOf(schema).includes(key));
    flags.set(key, `--${name}`);
    if (property.type === 'boolean') {
      const opposite = name.startsWith('no-') ? name.slice(3) : `no-${name}`;
      const isOn = declared.default === true;
      for (const [flag, value] of [[name, true] as const, [opposite, false] as const]) {
        if (!value && isTaken(flag, command)) continue;
        add(new Option(`--${flag}`, value ? help : `the opposite of --${name}`).hideHelp(!value && !isOn), () => {
          given[key] = value;
        });
      }
    } else {
      const isList = property.type === 'array';
      const { hint, parse } = valueFor(isList ? withoutNull(Object(property.items)) : property);
      add(new Option(`--${name} <${hint}>`, help), (text) => {
        given[key] = isList ? [...((given[key] as unknown[] | undefined) ?? []), parse(text)] : parse(text);
      });
    }
  }

  return async () => {
    const missing = requiredOf(schema).filter(
      (key) => !(key in given) && propertiesOf(schema)[key]?.default === undefined,
    );
    if (missing.length > 0)
      throw new UsageError(`${loop.name} needs ${missing.map((key) => flags.get(key)).join(' and ')}.`);
    const checked =
      loop.config.options && (await compileShape(loop.config.options, loop.name).check(given as JsonObject));
    if (checked && !checked.ok) throw new UsageError(`The options of ${loop.name} are not valid: ${checked.problem}`);
    return given;
  };
}

function isTaken(name: string, command: Command): boolean {
  return name === 'help' || command.options.some(({ long }) => long === `--${name}`);
}

/** `allowOrigin` is `--allow-origin`. One that `run` has itself, such as `model`, is `--loop-model`. */
function freeName(key: string, command: Command): string {
  const name = key
    .replace(/(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[^\p{L}\p{N}]+/gu, '-')
    .replace(/^-/, '')
    .toLowerCase();
  return isTaken(name, command) || isTaken(`no-${name}`, command) ? `loop-${name}` : name;
}

function withoutNull(schema: JsonObject): JsonObject {
  const types = [schema.type].flat().filter((type) => type !== 'null');
  const branches = ((schema.anyOf ?? schema.oneOf ?? []) as JsonObject[]).filter(({ type }) => type !== 'null');
  if (branches.length === 1) return { ...schema, ...branches[0] };
  if (branches.length > 1 && branches.every((branch) => 'const' in branch))
    return { ...schema, enum: branches.map((branch) => branch.const ?? null) };
  return types.length === 1 && types[0] ? { ...schema, type: types[0] } : schema;
}

function valueFor(schema: JsonObject): Value {
  if (Array.isArray(schema.enum)) return choice(schema.enum);
  if (schema.type === 'string') return { hint: 'text', parse: (text) => text };
  if (schema.type === 'number' || schema.type === 'integer') return { hint: 'n', parse: number };
  if (schema.type) return { hint: 'json', parse: json };
  return { hint: 'value', parse: jsonOrText };
}

function choice(values: readonly unknown[]): Value {
  const names = values.map(String);
  return {
    hint: 'choice',
    parse(text): unknown {
      if (!names.includes(text)) throw new InvalidArgumentError(`Use one of ${names.join(', ')}.`);
      return values[names.indexOf(text)];
    },
  };
}

function number(text: string): number {
  if (text.trim() === '' || !Number.isFinite(Number(text))) throw new InvalidArgumentError('Use a number.');
  return Number(text);
}

function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

function helpOf(declared: JsonObject, property: JsonObject, isRequired: boolean): string {
  const choices = (property.type === 'array' ? withoutNull(Object(property.items)) : property).enum;
  const fallback = JSON.stringify(declared.default);
  const notes = [
    Array.isArray(choices) && `choices: ${choices.join(', ')}`,
    property.type === 'array' && 'repeatable',
    fallback ? !['[]', 'false', '""'].includes(fallback) && `default: ${fallback}` : isRequired && 'required',
  ].filter(Boolean);
  return oneLine(`${property.description ?? ''} ${notes.length > 0 ? `(${notes.join('; ')})` : ''}`);
}
