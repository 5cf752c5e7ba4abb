import { nodeListener } from '../../../dist/src/adapters/node/index.js';
import { createHandler } from '../../../dist/src/adapters/server/index.js';
import { sqliteStore } from '../../../dist/src/adapters/sqlite/index.js';
import { setUp } from './loopchart.mjs';

export function createListener(setting) {
  const { runtime, loop } = setUp({ ...setting, store: sqliteStore(`${setting.database}-${setting.model}`) });
  const authenticate = (request) => ({ id: request.headers.get('x-user') });
  return nodeListener(createHandler({ runtime, loops: [loop], authenticate }));
}
