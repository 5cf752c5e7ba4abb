import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

// No aliases: these tests reach the package only as it is installed.
export default defineConfig({
  root: fileURLToPath(new URL('../..', import.meta.url)),
  test: { include: ['test/install/*.test.ts'], testTimeout: 300_000, hookTimeout: 600_000 },
});
