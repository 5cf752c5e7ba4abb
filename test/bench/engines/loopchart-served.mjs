import { nodeListener } from '../../../dist/node/node.js';
import { createHandler } from '../../../dist/node/server.js';
import { sqliteStore } from '../../../dist/node/sqlite.js';
import { setUp } from './loopchart.mjs';

export function createListener(setting) {
  const { runtime, loop } = setUp({ ...setting, store: sqliteStore(`${setting.database}-${setting.model}`) });
  const authenticate = (request) => ({ id: request.headers.get('x-user') });
  return nodeListener(createHandler({ runtime, loops: [loop], authenticate }));
}
