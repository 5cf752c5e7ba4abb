import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite';
import * as langgraph from './langgraph.mjs';

export function create(setting) {
  const checkpointer = SqliteSaver.fromConnString(setting.database);
  return Object.assign(langgraph.create({ ...setting, checkpointer }), { close: () => checkpointer.db.close() });
}
