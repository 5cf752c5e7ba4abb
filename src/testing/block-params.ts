import type { Json, JsonObject } from '../../machines/json.js';
import { listIn, objectIn } from '../define/json/loose-json.js';
import type { ModelRequest } from '../define/model.js';

type Offer = Pick<ModelRequest, 'tools' | 'schema'>;

/**
 * Moves blocks into params. A request doesn't say which param a tag fills, so it is the string param left unfilled
 * that is named like the tag, else the only required one, else the only one.
 */
export function blocksAsParams(
  action: string,
  params: JsonObject,
  blocks: Readonly<Record<string, string>>,
  offer: Offer,
): JsonObject {
  const schema = schemaOf(action, offer);
  const properties = objectIn(schema.properties);
  const filled: Record<string, Json | undefined> = { ...params };
  for (const [tag, text] of Object.entries(blocks)) {
    const free = Object.keys(properties).filter(
      (name) =>
        !(name in filled) &&
        name !== '@action' &&
        name !== 'human_readable_thought' &&
        takes(properties[name], 'string'),
    );
    const exact = free.filter((name) => name.toUpperCase() === tag);
    const alike = free.filter((name) => name.split('_').some((word) => tag.split('_').includes(word.toUpperCase())));
    const required = free.filter((name) => listIn(schema.required).includes(name) && !takes(properties[name], 'null'));
    const param = [exact, alike, required, free].find((names) => names.length === 1)?.[0];
    // An action that isn't on offer is the engine's to reject.
    if (param === undefined && schema.properties !== undefined) {
      throw new Error(`Can't tell which param of "${action}" the block ${tag} fills. Script it in "params" instead.`);
    }
    filled[param ?? tag.toLowerCase()] = text;
  }
  return filled;
}

function schemaOf(action: string, { tools, schema }: Offer): JsonObject {
  if (tools) return tools.find(({ name }) => name === action)?.parameters ?? {};
  const call = objectIn(objectIn(schema?.properties).call);
  const branches = [call, ...listIn(call.anyOf).map(objectIn)];
  const isAction = (branch: JsonObject): boolean => {
    const name = objectIn(objectIn(branch.properties)['@action']);
    return name.const === action || listIn(name.enum).includes(action);
  };
  return branches.find(isAction) ?? {};
}

function takes(schema: Json | undefined, type: string): boolean {
  const { type: types, anyOf } = objectIn(schema);
  return types === type || listIn(types).includes(type) || listIn(anyOf).some((branch) => takes(branch, type));
}
