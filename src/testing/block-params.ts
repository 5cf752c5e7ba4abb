import type { Json, JsonObject } from '../../machines/json.js';
import { objectIn } from '../define/json/loose-json.js';
import type { ModelRequest } from '../define/model.js';
import { admits, getExpander, hasType, propertiesOf, requiredOf } from '../define/schema/walk.js';

type Offer = Pick<ModelRequest, 'tools' | 'schema'>;

/**
 * Moves blocks into params. A request doesn't say which param a tag fills, so it is the string param left unfilled
 * that is named like the tag, else the only required one, else the only one.
 */
export function moveBlocksToParams(
  action: string,
  params: JsonObject,
  blocks: Readonly<Record<string, string>>,
  offer: Offer,
): JsonObject {
  const schema = findActionSchema(action, offer);
  const properties = propertiesOf(schema);
  const takes = (name: string, type: string): boolean =>
    getExpander(schema)([properties[name]]).some((branch) => hasType(branch, type));
  const filled: Record<string, Json | undefined> = { ...params };
  for (const [tag, text] of Object.entries(blocks)) {
    const free = Object.keys(properties).filter(
      (name) => !(name in filled) && name !== '@action' && name !== 'human_readable_thought' && takes(name, 'string'),
    );
    const exact = free.filter((name) => name.toUpperCase() === tag);
    const alike = free.filter((name) => name.split('_').some((word) => tag.split('_').includes(word.toUpperCase())));
    const required = free.filter((name) => requiredOf(schema).includes(name) && !takes(name, 'null'));
    const param = [exact, alike, required, free].find((names) => names.length === 1)?.[0];
    // An action that isn't on offer has no schema. It passes here, so that the engine can reject it.
    if (param === undefined && schema.properties !== undefined) {
      throw new Error(`Can't tell which param of "${action}" the block ${tag} fills. Script it in "params" instead.`);
    }
    filled[param ?? tag.toLowerCase()] = text;
  }
  return filled;
}

function findActionSchema(action: string, { tools, schema }: Offer): JsonObject {
  if (tools) return tools.find(({ name }) => name === action)?.parameters ?? {};
  const { call, calls } = propertiesOf(objectIn(schema));
  const branches = getExpander(objectIn(schema))([call ?? calls?.items ?? false]);
  return branches.find((branch) => admits(objectIn(propertiesOf(branch)['@action']), action)) ?? {};
}
