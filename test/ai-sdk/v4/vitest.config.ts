// The same tests, on the providers of AI SDK 7. They ask for Node 22, so they have an install of their own.
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { alias } from '../../../vitest.config.js';

const providers = fileURLToPath(new URL('node_modules/@ai-sdk', import.meta.url));

export default defineConfig({
  resolve: { alias: [...alias, { find: /^@ai-sdk\/(.+)$/, replacement: `${providers}/$1/dist/index.js` }] },
  test: { include: ['test/ai-sdk/*.test.ts'], env: { AI_SDK_INTERFACE: 'v4' }, testTimeout: 60_000 },
});
