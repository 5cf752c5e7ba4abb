import { readFileSync } from 'node:fs';
import { postgresStore } from 'loopchart/postgres';
import { onTestFinished, test } from 'vitest';
import { expectFormat2 } from '../store/format-2.js';
import { startPostgres } from './server.mjs';

test('a database of format version 2 opens whole, and its runs and threads go on', async () => {
  const server = await startPostgres();
  onTestFinished(() => server.stop());
  await server.query(readFileSync(new URL('../fixtures/store/v2.sql', import.meta.url), 'utf8'));
  const store = postgresStore(server.url);
  onTestFinished(() => store.close());
  await expectFormat2(store);
});
