// Node spends longer finding hundreds of modules than running them, so it gets the package joined into a few files, in
// dist/node. Bundlers keep the separate modules, of which they can drop what an app doesn't use.
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { build } from 'esbuild';
import { lazyRxjs } from './lazy-rxjs.mjs';
import { optionalPeers } from './optional-peers.mjs';

const { bin, exports, imports } = JSON.parse(readFileSync('package.json', 'utf8'));

const entry = (from, to) => ({ in: from, out: to.replace(/^\.\/dist\/|\.js$/g, '') });

/** Keeps the package's imports of itself inside the joined files, so that a process has one copy of each module. */
const ownModules = {
  name: 'own-modules',
  setup({ onResolve }) {
    onResolve({ filter: /^(#|loopchart(\/|$))/ }, ({ path }) => ({
      path: resolve(imports[path]?.node ?? exports[path.replace('loopchart', '.')].default),
      sideEffects: false,
    }));
  },
};

await build({
  entryPoints: [
    ...Object.values(exports).flatMap((files) => (files.node ? entry(files.default, files.node) : [])),
    entry('dist/cli/loops/own-copy.js', 'node/own-copy'),
    entry(bin.loopchart, bin.loopchart),
  ],
  outdir: 'dist',
  chunkNames: 'node/[name]-[hash]',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  packages: 'external',
  tsconfigRaw: {},
  plugins: [ownModules, optionalPeers, lazyRxjs],
  allowOverwrite: true,
});

// The command is never bundled, so nothing loads its separate modules.
for (const name of readdirSync('dist/cli')) if (name !== 'main.js') rmSync(`dist/cli/${name}`, { recursive: true });
