import { postgresStore } from '../../../dist/node/postgres.js';
import * as loopchart from './loopchart.mjs';

export function create(setting) {
  const store = postgresStore(setting.database);
  return Object.assign(loopchart.create({ ...setting, store }), { close: () => store.close() });
}
