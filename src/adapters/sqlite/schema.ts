import { FORMAT_VERSION, newerFormat } from '../../store/store.js';
import { Connection } from './connection.js';
import { explain, foreign } from './errors.js';

/** "lpch", in the file's header. */
const APPLICATION_ID = 0x6c706368;
/** A step rewrites whole pages, so small ones are cheaper. */
const PAGE_BYTES = 1024;
const LOG_PAGES = 256;
const LOG_BYTES = 300_000;

// A step's key is its run's key in the high 32 bits and its index in the low, which spares an index.
const TABLES = `
  CREATE TABLE runs (
    key INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, thread TEXT,
    steps INTEGER NOT NULL, summary TEXT NOT NULL, checksum INTEGER NOT NULL
  );
  CREATE TABLE steps (key INTEGER PRIMARY KEY, step BLOB NOT NULL);
  CREATE TABLE threads (id TEXT PRIMARY KEY, thread BLOB NOT NULL);
  CREATE TABLE leases (key TEXT PRIMARY KEY, owner TEXT NOT NULL) WITHOUT ROWID;
  PRAGMA application_id = ${APPLICATION_ID};
  PRAGMA user_version = ${FORMAT_VERSION};
`;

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
  if (connection.read(() => isBlank(connection))) {
    connection.exec(`PRAGMA page_size = ${PAGE_BYTES}; PRAGMA auto_vacuum = FULL`);
    // Another process may be making it too.
    connection.write(() => isBlank(connection) && connection.exec(TABLES), { synced: true });
  }
  connection.useWriteAheadLog();
  connection.exec(
    `PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = ${LOG_PAGES}; PRAGMA journal_size_limit = ${LOG_BYTES}`,
  );
}

/** Throws for a file that is neither blank nor a store that this release can read. */
function isBlank(connection: Connection): boolean {
  const [header] = connection.rows<{ application: number; version: number; tables: number }>(
    `SELECT application_id AS application, user_version AS version, (SELECT count(*) FROM sqlite_schema) AS tables
     FROM pragma_application_id, pragma_user_version`,
  );
  if (header?.application === 0 && header.version === 0 && header.tables === 0) return true;
  if (header?.application !== APPLICATION_ID) throw foreign(connection.path);
  if (header.version > FORMAT_VERSION) throw newerFormat(`The store ${connection.path}`, header.version);
  return false;
}
