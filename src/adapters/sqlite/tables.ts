// Each `checksum` covers its row's content, its run or thread, and its position. A checksum can't reveal a row that a
// damaged index has missed, so the indexes that find runs, threads and entries are kept twice.
import { INDEXED_KINDS } from '../../store/store.js';

/** Format 1 had these too. A row of `steps` holds the steps of one commit, under the index of the last. */
export const LASTING_TABLES = `
  CREATE TABLE steps (key INTEGER PRIMARY KEY, step BLOB NOT NULL, checksum INTEGER);
  CREATE TABLE leases (key TEXT PRIMARY KEY, owner TEXT NOT NULL) WITHOUT ROWID;
`;

/** The tables as format 2 has them. `FORMAT_3` then changes them. */
export const TABLES = `
  CREATE TABLE runs (
    key INTEGER PRIMARY KEY, id TEXT NOT NULL, hash INTEGER NOT NULL, thread TEXT, ended INTEGER NOT NULL,
    length INTEGER NOT NULL, summary TEXT NOT NULL, checksum INTEGER NOT NULL
  );
  CREATE UNIQUE INDEX runs_by_id ON runs (id);
  CREATE INDEX runs_by_hash ON runs (hash);
  CREATE INDEX runs_by_thread ON runs (thread, key, id) WHERE thread NOT NULL;
  CREATE INDEX runs_by_thread_again ON runs (thread, key, id) WHERE thread NOT NULL;
  CREATE INDEX runs_unended ON runs (key, id) WHERE NOT ended;
  CREATE INDEX runs_unended_again ON runs (key, id) WHERE NOT ended;
  CREATE INDEX runs_in_order ON runs (key, id);
  CREATE TABLE threads (
    key INTEGER PRIMARY KEY, id TEXT NOT NULL, hash INTEGER NOT NULL,
    recency INTEGER NOT NULL, updated INTEGER NOT NULL, length INTEGER NOT NULL, checksum INTEGER NOT NULL
  );
  CREATE UNIQUE INDEX threads_by_id ON threads (id);
  CREATE INDEX threads_by_hash ON threads (hash);
  CREATE INDEX threads_in_order ON threads (recency, id);
  CREATE TABLE entries (
    key INTEGER PRIMARY KEY, run TEXT, kind TEXT, kind_again TEXT, entry TEXT, checksum INTEGER NOT NULL
  );
  CREATE TABLE blobs (hash TEXT PRIMARY KEY, bytes BLOB NOT NULL);
  CREATE TABLE blob_uses (run INTEGER, hash TEXT, PRIMARY KEY (run, hash)) WITHOUT ROWID;
  CREATE INDEX blob_uses_by_hash ON blob_uses (hash);
  CREATE TABLE messages (key INTEGER PRIMARY KEY AUTOINCREMENT, at INTEGER NOT NULL, topic TEXT NOT NULL, body TEXT NOT NULL);
`;

/** Bits of a run's `state`. A run that has ended has neither. */
export const RUNNING = 1;
export const HAS_WAITS = 2;

const twice = (name: string, on: string): string =>
  `CREATE INDEX ${name} ON ${on}; CREATE INDEX ${name}_again ON ${on};`;

const indexKind = (kind: string): string =>
  `CREATE INDEX ${kind}_entries ON entries (key) WHERE kind = '${kind}';
   CREATE INDEX ${kind}_entries_again ON entries (key) WHERE kind_again = '${kind}';`;

/** Format 3 adds memories, and indexes, so that no list reads more rows as the store grows. */
export const FORMAT_3 = `
  DROP INDEX runs_unended; DROP INDEX runs_unended_again;
  ALTER TABLE runs RENAME ended TO state;
  ALTER TABLE runs ADD owner TEXT;
  ALTER TABLE runs ADD deadline REAL;
  CREATE INDEX runs_by_id_again ON runs (id);
  CREATE INDEX runs_in_order_again ON runs (key, id);
  ${twice('runs_running', `runs (key, id) WHERE state & ${RUNNING}`)}
  ${twice('runs_with_waits', `runs (key, id) WHERE state & ${HAS_WAITS}`)}
  ${twice('runs_by_deadline', 'runs (deadline, id) WHERE deadline NOT NULL')}
  ${twice('runs_by_owner', 'runs (owner, state, key, id) WHERE owner NOT NULL')}
  ${twice('runs_unended_by_thread', 'runs (thread, state, key, id) WHERE thread NOT NULL AND state > 0')}
  CREATE INDEX threads_by_id_again ON threads (id);
  CREATE INDEX threads_in_order_again ON threads (recency, id);
  ${INDEXED_KINDS.map(indexKind).join('')}
  CREATE TABLE memories (
    key INTEGER PRIMARY KEY, id TEXT NOT NULL, scope TEXT NOT NULL, scope_hash INTEGER NOT NULL,
    terms TEXT NOT NULL, text TEXT NOT NULL, checksum INTEGER NOT NULL
  );
  CREATE UNIQUE INDEX memories_by_id ON memories (id, scope);
  CREATE TABLE memory_terms (scope INTEGER, term INTEGER, memory INTEGER, PRIMARY KEY (scope, term, memory)) WITHOUT ROWID;
`;
