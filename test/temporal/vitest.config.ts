import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: { globalSetup: './setup.mjs', fileParallelism: false, testTimeout: 240_000, hookTimeout: 240_000 },
});
