// The numbers by which a database indexes memories. They are stored, so they never change.
import { createHash } from 'node:crypto';
import { crc32 } from 'node:zlib';
import { escapeText } from './stored-form.js';

/** Two scopes could have the same hash, so a read of a memory's text also compares the scope itself. */
export function hashScope(scope: string): number {
  return createHash('sha256').update(escapeText(scope)).digest().readIntBE(0, 6);
}

export function hashTerms(terms: readonly string[]): number[] {
  return terms.map((term) => crc32(term) | 0);
}
