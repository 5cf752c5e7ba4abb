import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  root: fileURLToPath(new URL('../..', import.meta.url)),
  test: {
    include: ['test/next/*.test.ts'],
    testTimeout: 120_000,
    hookTimeout: 900_000,
    expect: { poll: { timeout: 20_000 } },
  },
});
