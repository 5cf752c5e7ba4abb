import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { startServer } from './server.mjs';

export default async function setup(project) {
  const workflowsPath = createRequire(import.meta.url).resolve('./own-workflows.mjs');
  const { code } = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger('ERROR') });
  const server = await startServer();
  const folder = mkdtempSync(join(tmpdir(), 'loopchart-temporal-'));
  const codePath = join(folder, 'workflows.js');
  writeFileSync(codePath, code);
  project.provide('temporal', { address: server.address, codePath, folder });
  return () => {
    server.stop();
    rmSync(folder, { recursive: true });
  };
}
