import { PostgresSaver } from '@langchain/langgraph-checkpoint-postgres';
import * as langgraph from './langgraph.mjs';

export function create(setting) {
  const checkpointer = PostgresSaver.fromConnString(setting.database);
  const ready = checkpointer.setup();
  const run = langgraph.create({ ...setting, checkpointer });
  return Object.assign(() => ready.then(run), { close: () => checkpointer.end() });
}
