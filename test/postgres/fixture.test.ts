import { readFileSync } from 'node:fs';
import { postgresStore } from 'loopchart/postgres';
import { test } from 'vitest';
import { expectEveryStateToGoOn } from '../store/any-state.js';
import { expectRefusalToStayOut, expectWrittenFixture } from '../store/written-fixture.js';
import { open, useServer } from './harness.js';

const server = await useServer();

test.each(['v2', 'v3'])('a database of %s opens whole, and its runs and threads go on', async (version) => {
  const url = await server.createDatabase();
  await server.query(readFileSync(new URL(`../fixtures/store/${version}.sql`, import.meta.url), 'utf8'), url);
  await expectWrittenFixture(open(url));
});

test('a message that an input guard ended in format 2 reaches no later prompt', async () => {
  const url = await server.createDatabase();
  await server.query(readFileSync(new URL('../fixtures/store/v2-refused.sql', import.meta.url), 'utf8'), url);
  await expectRefusalToStayOut(open(url));
});

test('a run of v2 goes on from each of its steps', { timeout: 600_000 }, async () => {
  const url = await server.createDatabase();
  let schemas = 0;
  await expectEveryStateToGoOn('v2', () => postgresStore(url, { schema: `s${schemas++}` }));
});
