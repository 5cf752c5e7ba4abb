import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const root = fileURLToPath(new URL('.', import.meta.url));

/** Tests import the package by its public names, and get the source. */
export const alias = [
  { find: /^loopchart$/, replacement: `${root}src/index.ts` },
  { find: /^loopchart\/(loops|visualizer)$/, replacement: `${root}$1/index.ts` },
  { find: /^loopchart\/testing$/, replacement: `${root}src/testing/index.ts` },
  { find: /^loopchart\/(.+)$/, replacement: `${root}src/adapters/$1/index.ts` },
  { find: /^#platform$/, replacement: `${root}src/adapters/node/platform.ts` },
];

export default defineConfig({
  resolve: { alias },
  test: {
    include: ['test/**/*.test.{ts,tsx}'],
    // These have their own commands and dependencies.
    exclude: ['**/node_modules/**', 'test/browser/**', 'test/temporal/**', 'test/install/**'],
    // Many tests wait on a process or a timer, so no core is held back.
    maxWorkers: '100%',
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
