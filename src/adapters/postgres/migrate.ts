import type { PoolClient } from 'pg';
import { StoreError } from '../../store/store.js';
import { MIGRATIONS } from './schema.js';

/** `idle_session_timeout` came with this release. */
const OLDEST_SERVER = 140_000;

export const inSchema = (sql: string, schema: string): string => sql.replaceAll('$s.', `"${schema}".`);

/**
 * Brings the schema up to date, in one transaction. If it already is, this takes no lock, and needs no right to create
 * anything.
 */
export async function migrate(client: PoolClient, schema: string, idleMs: number): Promise<void> {
  if ((await inspectSchema(client, schema)).version === MIGRATIONS.length) return;
  await client.query(
    `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = ${Math.ceil(idleMs)};
     SELECT pg_advisory_xact_lock(hashtext('loopchart'), hashtext('${schema}'))`,
  );
  // Another server may have done it meanwhile.
  const { exists, version } = await inspectSchema(client, schema);
  const statements = [
    ...(exists ? [] : [`CREATE SCHEMA "${schema}"`]),
    ...(version > 0 ? [] : ['CREATE TABLE $s.loopchart_version AS SELECT 0 AS version']),
    ...MIGRATIONS.slice(version),
    `UPDATE $s.loopchart_version SET version = ${MIGRATIONS.length}`,
    'COMMIT',
  ];
  await client.query(inSchema(statements.join(';'), schema));
}

async function inspectSchema(client: PoolClient, schema: string): Promise<{ exists: boolean; version: number }> {
  const { rows } = await client.query(
    `SELECT current_setting('server_version_num') AS server, current_setting('server_encoding') AS encoding,
       EXISTS (SELECT FROM pg_namespace WHERE nspname = $1) AS exists,
       EXISTS (SELECT FROM pg_tables WHERE schemaname = $1 AND tablename = 'loopchart_version') AS made`,
    [schema],
  );
  const { server, encoding, exists, made } = rows[0];
  if (Number(server) < OLDEST_SERVER) throw new StoreError('postgresStore needs Postgres 14 or later.');
  if (!['UTF8', 'SQL_ASCII'].includes(encoding))
    throw new StoreError(`postgresStore needs a database whose encoding is UTF8, and this one's is ${encoding}.`);
  if (!made) return { exists, version: 0 };
  const { version } = (await client.query(inSchema('SELECT version FROM $s.loopchart_version', schema))).rows[0];
  if (version > MIGRATIONS.length)
    throw new StoreError(`The schema "${schema}" was made by a newer release of loopchart. Upgrade loopchart.`);
  return { exists, version };
}
