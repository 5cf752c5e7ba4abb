// Compiles server.ts and runs it, from the repository's root.
import { buildSync } from 'esbuild';

const outfile = '.cache/support-chat.mjs';
buildSync({
  entryPoints: [`${import.meta.dirname}/server.ts`],
  outfile,
  bundle: true,
  format: 'esm',
  packages: 'external',
  tsconfigRaw: {},
});
await import(`../../${outfile}`);
