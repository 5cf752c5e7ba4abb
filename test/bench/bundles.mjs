import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';

const resolveDir = fileURLToPath(new URL('.', import.meta.url));

/** The engines import the build that Node gets, and a browser gets the one in dist/src. */
const browserBuild = {
  name: 'browser-build',
  setup: ({ onResolve }) =>
    onResolve({ filter: /dist\/node\// }, ({ path }) => {
      const entry = basename(path, '.js');
      return {
        path: join(resolveDir, '../../dist/src', entry === 'index' ? '' : `adapters/${entry}`, 'index.js'),
        sideEffects: false,
      };
    }),
};

/** Kilobytes, minified for a browser and gzipped; nothing if it can't be bundled for one. */
async function sizeOf(contents) {
  const options = {
    stdin: { contents, resolveDir },
    bundle: true,
    minify: true,
    format: 'esm',
    platform: 'browser',
    write: false,
    logLevel: 'silent',
    plugins: [browserBuild],
  };
  const { outputFiles = [] } = await build(options).catch(() => ({}));
  return outputFiles.map((file) => gzipSync(file.contents, { level: 9 }).length / 1_024);
}

/** Each engine's whole program from this benchmark, with its model client; and loopchart's core alone. */
export async function bundleSizes(engines) {
  const sizes = {
    core: await sizeOf("export { createRuntime, defineAction, defineLoop, op } from '../../dist/src/index.js';"),
  };
  for (const engine of engines) sizes[engine] = await sizeOf(`export { create } from './engines/${engine}.mjs';`);
  return sizes;
}
