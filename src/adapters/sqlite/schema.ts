import { FORMAT_VERSION, newerFormat } from '../../store/store.js';
import { Connection } from './connection.js';
import { damaged, explain, foreign } from './errors.js';
import { migrateFrom1, migrateFrom2 } from './migrate.js';
import { FORMAT_3, LASTING_TABLES, TABLES } from './tables.js';

/** "lpch", in the file's header. */
const APPLICATION_ID = 0x6c706368;
/** A step rewrites whole pages, so small ones are cheaper. */
const PAGE_BYTES = 1024;
/** Merging the log into the file costs two syncs, and a chat's message writes about 80 pages. */
const LOG_PAGES = 2_048;
const LOG_BYTES = 2_400_000;

/** Opens a store's file, or makes it. Nothing is written to a file that isn't ours. */
export function openFile(path: string): Connection {
  let connection: Connection | undefined;
  try {
    connection = new Connection(path);
    prepare(connection);
    return connection;
  } catch (thrown) {
    connection?.close();
    throw explain(path, thrown);
  }
}

function prepare(connection: Connection): void {
  const version = connection.read(() => readVersion(connection));
  if (version === 0) connection.exec(`PRAGMA page_size = ${PAGE_BYTES}; PRAGMA auto_vacuum = FULL`);
  connection.exec('PRAGMA secure_delete = ON');
  if (version < FORMAT_VERSION) connection.write(() => bringUpToDate(connection), { synced: true });
  connection.read(() => checkKeys(connection));
  connection.useWriteAheadLog();
  connection.exec(`PRAGMA wal_autocheckpoint = ${LOG_PAGES}; PRAGMA journal_size_limit = ${LOG_BYTES}`);
}

/** If damage changes the words INTEGER PRIMARY KEY, SQLite reports nothing, and reads every key of that table as null. */
function checkKeys(connection: Connection): void {
  const sql = "SELECT 1 FROM pragma_table_info(?) WHERE name = 'key' AND pk = 1 AND upper(type) = 'INTEGER'";
  for (const table of ['runs', 'steps', 'threads', 'entries', 'memories'])
    if (connection.queryRows(sql, table).length === 0)
      throw damaged(connection.path, `the definition of its table "${table}" has changed`);
}

function bringUpToDate(connection: Connection): void {
  // Another process may have done it meanwhile.
  const version = readVersion(connection);
  if (version === 0) connection.exec(LASTING_TABLES + TABLES + FORMAT_3);
  if (version === 1) migrateFrom1(connection);
  if (version === 2) migrateFrom2(connection);
  connection.exec(`PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${FORMAT_VERSION}`);
}

/** Returns the file's format version, or 0 for a blank file. Throws if it isn't a store that this release can read. */
function readVersion(connection: Connection): number {
  const [header] = connection.queryRows<{ application: number; version: number; tables: number }>(
    `SELECT application_id AS application, user_version AS version, (SELECT count(*) FROM sqlite_schema) AS tables
     FROM pragma_application_id, pragma_user_version`,
  );
  if (header?.application === 0 && header.version === 0 && header.tables === 0) return 0;
  if (header?.application !== APPLICATION_ID || header.version < 1) throw foreign(connection.path);
  if (header.version > FORMAT_VERSION) throw newerFormat(`The store ${connection.path}`, header.version);
  return header.version;
}
