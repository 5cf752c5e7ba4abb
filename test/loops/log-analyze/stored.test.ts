// Version 0.1 wrote the fixture. It was killed in the third turn, as it began to record its second finding.
import { copyFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createRuntime } from 'loopchart';
import { sqliteStore } from 'loopchart/sqlite';
import { scriptedModel } from 'loopchart/testing';
import { expect, it, onTestFinished } from 'vitest';
import { logAnalyze } from '../../../loops/log-analyze/index.js';

it('goes on with a run that version 0.1 left unfinished', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'loopchart-'));
  copyFileSync(new URL('../../fixtures/store/v1-log-analyze.db', import.meta.url), join(folder, 'runs.db'));
  const store = sqliteStore(join(folder, 'runs.db'));
  onTestFinished(() => {
    store.close();
    rmSync(folder, { recursive: true });
  });
  const model = scriptedModel([
    { action: 'read_lines', params: { from: 4, to: 4 } },
    { action: 'confirm_candidates', params: { ids: ['C3'] } },
    { answer: 'The ledger was locked.' },
  ]);
  const { status, vars, answer } = await (await createRuntime({ model, store }).resume(logAnalyze, 'crashed')).result;
  expect(status).toBe('completed');
  expect(vars.anomalies.map(({ candidate }) => candidate)).toEqual(['C1', 'C2', 'C3']);
  expect(answer).toMatch(/^The ledger was locked.*mail was not sent.*4 lines, from 2025-03-14 10:00:00/s);
});
