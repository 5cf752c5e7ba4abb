import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const root = fileURLToPath(new URL('.', import.meta.url));

/** Tests import the package by its public names, and get the source. */
export const alias = [
  { find: /^loopchart$/, replacement: `${root}src/index.ts` },
  { find: /^loopchart\/(loops|visualizer)$/, replacement: `${root}$1/index.ts` },
  { find: /^loopchart\/testing$/, replacement: `${root}src/testing/index.ts` },
  { find: /^loopchart\/(.+)$/, replacement: `${root}src/adapters/$1/index.ts` },
  { find: /^#(platform|transport)$/, replacement: `${root}src/adapters/node/$1.ts` },
];

const test = {
  testTimeout: 60_000,
  hookTimeout: 60_000,
  // Loading the package takes longer than most files' tests, so a worker does it once. A test undoes what it stubs.
  isolate: false,
  // Tests make many short-lived objects, and with more room for those the garbage collector runs less often.
  execArgv: ['--min-semi-space-size=64', '--max-semi-space-size=128'],
  tags: [{ name: 'long', description: 'Crash and load runs, left to `npm run test:long`.', timeout: 300_000 }],
};

export default defineConfig({
  test: {
    // Many tests wait on a process or a timer, so there are more workers than cores.
    maxWorkers: availableParallelism() + 1,
    projects: [
      {
        resolve: { alias },
        test: {
          ...test,
          name: 'source',
          include: ['test/**/*.test.{ts,tsx}'],
          // These have their own commands and dependencies.
          exclude: [
            '**/node_modules/**',
            'test/browser/**',
            'test/cli/**',
            'test/temporal/**',
            'test/install/**',
            'test/next/**',
            'test/postgres/**',
          ],
        },
      },
      // Most of these start several processes, which is slow, so they are left to `npm run test:cli`.
      { resolve: { alias }, test: { ...test, name: 'cli', include: ['test/cli/*.test.ts'] } },
      // With `fetch` replaced, requests take the way that they take in a browser.
      {
        resolve: { alias },
        test: { ...test, name: 'fetch', include: ['test/openai/*.test.ts'], setupFiles: ['test/openai/wrap-fetch.ts'] },
      },
      // XState's production build, which users get, accepts and refuses other things than the one that tests get.
      {
        ssr: { resolve: { conditions: ['node'], externalConditions: ['node'] } },
        test: {
          ...test,
          name: 'built',
          include: ['test/chart/*.test.ts'],
          server: { deps: { external: [/\/dist\//] } },
        },
      },
    ],
  },
});
