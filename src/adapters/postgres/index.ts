export type { PostgresOptions, PostgresPool } from './options.js';
export { type PostgresStore, postgresStore } from './postgres-store.js';
