// One tool name or key that a provider refuses fails the whole request. So such a name is sent under an alias, and
// restored in the reply.
import type { JsonObject } from '../../../machines/json.js';
import { listIn, objectIn } from '../../define/json/loose-json.js';
import type { Message, ModelRequest, ToolCall, ToolSpec } from '../../define/model.js';
import { hashText } from '../../model/hash.js';
import { cached } from './cached.js';
import type { OnDelta } from './joined-deltas.js';
import { KeyRenamer } from './key-renamer.js';
import { toToolSchema } from './wire-schema.js';

/** Gemini's rule for a tool's name, and Anthropic's for its top-level keys. Every other provider takes both. */
const VALID_NAME = /^[a-zA-Z_][\w-]{0,63}$/;
const VALID_KEY = /^[\w.-]{1,64}$/;

/** Each alias, by the name that it stands for. */
type Aliases = ReadonlyMap<string, string>;

interface Toolset {
  readonly tools: readonly ToolSpec[];
  readonly names: Aliases;
  /** The aliases of each tool's keys, by the tool's own name. A tool that needs none has no entry. */
  readonly keys: ReadonlyMap<string, Aliases>;
}

const noTools: readonly ToolSpec[] = [];

/** Gives the request as the provider takes it, and an `onDelta` that restores the names. Tools get their wire schemas. */
export function applyAliases(
  request: ModelRequest,
  onDelta: OnDelta,
  schemaIsTool: boolean,
): { request: ModelRequest; onDelta: OnDelta } {
  const toolset = toolsetFor(request.tools ?? noTools);
  const reply = request.schema && schemaIsTool ? aliasKeys(request.schema) : undefined;
  const isPlain = toolset.names.size + toolset.keys.size + (reply?.keys.size ?? 0) === 0;
  return {
    request: {
      ...request,
      messages: request.messages.map((message) => aliasCalls(message, toolset)),
      tools: request.tools && toolset.tools,
      schema: reply?.schema ?? request.schema,
    },
    onDelta: isPlain ? onDelta : restoreNames(onDelta, toolset, reply?.keys),
  };
}

const toolsetFor = cached((given: readonly ToolSpec[]): Toolset => {
  const names = chooseAliases(
    given.map(({ name }) => name),
    VALID_NAME,
  );
  const keys = new Map<string, Aliases>();
  const tools = given.map(({ name, description, parameters }) => {
    const aliased = aliasKeys(toToolSchema(parameters));
    if (aliased.keys.size > 0) keys.set(name, aliased.keys);
    return { name: names.get(name) ?? name, description, parameters: aliased.schema };
  });
  return { tools, names, keys };
});

const aliasKeys = cached((schema: JsonObject): { schema: JsonObject; keys: Aliases } => {
  const fields = Object.entries(objectIn(schema.properties));
  const keys = chooseAliases(
    fields.map(([key]) => key),
    VALID_KEY,
  );
  if (keys.size === 0) return { schema, keys };
  const properties = fields.map(([key, field]) => {
    if (!keys.has(key)) return [key, field];
    const description = `${objectIn(field).description ?? ''} (stands for ${JSON.stringify(key)})`.trim();
    return [keys.get(key), { ...objectIn(field), description }];
  });
  const required = listIn(schema.required).map((key) => keys.get(String(key)) ?? key);
  return { schema: { ...schema, properties: Object.fromEntries(properties), required }, keys };
});

function chooseAliases(names: readonly string[], valid: RegExp): Aliases {
  const taken = new Set(names);
  const aliases = new Map<string, string>();
  for (const name of names.filter((name) => !valid.test(name))) {
    const plain = name.replace(/[^\w-]/g, '_').replace(/^(?![a-zA-Z_])/, '_');
    const alias = valid.test(plain) && !taken.has(plain) ? plain : `${plain.slice(0, 54)}_${hashText(name)}`;
    taken.add(alias);
    aliases.set(name, alias);
  }
  return aliases;
}

function aliasCalls(message: Message, { names, keys }: Toolset): Message {
  const needsAlias = ({ name }: ToolCall): boolean => keys.has(name) || !VALID_NAME.test(name);
  if (message.role !== 'assistant' || !message.calls?.some(needsAlias)) return message;
  const calls = message.calls.map(({ id, name, arguments: text }) => ({
    id,
    // The history may hold a call of a tool that is no longer offered.
    name: names.get(name) ?? chooseAliases([name], VALID_NAME).get(name) ?? name,
    arguments: new KeyRenamer(keys.get(name) ?? new Map()).push(text),
  }));
  return { ...message, calls };
}

function restoreNames(onDelta: OnDelta, { names, keys }: Toolset, replyKeys: Aliases | undefined): OnDelta {
  const invert = (aliases: Aliases): Aliases => new Map([...aliases].map(([name, alias]) => [alias, name]));
  const renamerFor = (aliases: Aliases | undefined) => (aliases?.size ? new KeyRenamer(invert(aliases)) : undefined);
  const ownNames = invert(names);
  const reply = renamerFor(replyKeys);
  const calls: (KeyRenamer | undefined)[] = [];
  return (delta) => {
    if (delta.type === 'call') {
      const name = ownNames.get(delta.name) ?? delta.name;
      calls.push(renamerFor(keys.get(name)));
      return onDelta({ ...delta, name });
    }
    const renamer = delta.type === 'arguments' ? calls[delta.call] : delta.type === 'text' ? reply : undefined;
    onDelta(renamer ? { ...delta, text: renamer.push(delta.text) } : delta);
  };
}
