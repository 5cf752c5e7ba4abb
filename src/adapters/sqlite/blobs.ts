// The tables of blobs, and of the runs that added each.
import { createHash } from 'node:crypto';
import type { Additions } from '../../store/store.js';
import type { Connection } from './connection.js';
import { damaged } from './errors.js';

export function addBlobs(file: Connection, runKey: number, blobs: Additions['blobs'] = []): void {
  for (const { hash, bytes } of blobs) {
    file.run('INSERT OR IGNORE INTO blobs VALUES (?, ?)', hash, Buffer.from(bytes));
    file.run('INSERT OR IGNORE INTO blob_uses VALUES (?, ?)', runKey, hash);
  }
}

export function readBlob(file: Connection, hash: string): Uint8Array | undefined {
  const find = (how: string): { bytes: Uint8Array } | undefined =>
    file.queryRows<{ bytes: Uint8Array }>(
      `SELECT CAST(bytes AS BLOB) AS bytes FROM blobs ${how} WHERE hash = ?`,
      hash,
    )[0];
  // A blob that is asked for is nearly always there. A miss may mean a damaged index, so the table is scanned too.
  const row = find('') ?? find('NOT INDEXED');
  if (!row) return undefined;
  const bytes = new Uint8Array(row.bytes);
  if (createHash('sha256').update(bytes).digest('hex') !== hash)
    throw damaged(file.path, `the file ${hash} has changed`);
  return bytes;
}

export function deleteRunBlobs(file: Connection, runKey: number): void {
  file.run(
    `DELETE FROM blobs WHERE hash IN (SELECT hash FROM blob_uses WHERE run = ?1)
     AND NOT EXISTS (SELECT 1 FROM blob_uses WHERE blob_uses.hash = blobs.hash AND run != ?1)`,
    runKey,
  );
  file.run('DELETE FROM blob_uses WHERE run = ?', runKey);
}
