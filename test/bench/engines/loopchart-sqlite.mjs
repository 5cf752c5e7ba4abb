import { sqliteStore } from '../../../dist/node/sqlite.js';
import * as loopchart from './loopchart.mjs';

export function create(setting) {
  const store = sqliteStore(setting.database);
  return Object.assign(loopchart.create({ ...setting, store }), { close: () => store.close() });
}
