// Bundles the parts of dist that are made with dev dependencies, or that an app's bundler would get wrong.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));

function noticeOf(folder) {
  const { name, version } = JSON.parse(readFileSync(join(root, folder, 'package.json'), 'utf8'));
  const file = readdirSync(join(root, folder)).find((entry) => /^licen[cs]e/i.test(entry));
  if (!file) throw new Error(`${name} is bundled, but has no licence file.`);
  return `${name} ${version}\n\n${readFileSync(join(root, folder, file), 'utf8').trim()}`;
}

/** The notices go in the script itself, so that every saved page carries them. */
async function bundle(options) {
  const common = { absWorkingDir: root, bundle: true, legalComments: 'none', metafile: true, write: false };
  const { outputFiles, metafile } = await build({ ...common, ...options });
  const bundled = Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs));
  const folders = new Set(bundled.flatMap((input) => input.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []));
  const notices = [...folders].sort().map(noticeOf).join('\n\n----------\n\n');
  const footer = `/*! This file includes:\n\n${notices.replaceAll('*/', '* /').replaceAll('\r', '')}\n*/\n`;
  for (const { path, text } of outputFiles) {
    mkdirSync(dirname(path), { recursive: true });
    // Inlined in HTML, "<!--" and then "<script" would hide the script's end. esbuild escapes only "</script".
    writeFileSync(path, path.endsWith('.js') ? text.replace(/<(?=script)/gi, '\\x3C') + footer : text);
  }
}

await bundle({
  entryPoints: ['visualizer/page/main.tsx', 'visualizer/page/styles/main.css'],
  entryNames: '[name]',
  outdir: 'dist/visualizer/page',
  minify: true,
  target: ['chrome123', 'firefox125', 'safari17.5'],
});

// An app's bundler would pick the parser's browser build, which needs `document` and so throws in a Web Worker.
await bundle({
  entryPoints: ['loops/shared/markdown.ts'],
  outdir: 'dist/loops/shared',
  platform: 'neutral',
  format: 'esm',
});

// Nunjucks' compiler requires `events` for a class that it doesn't use, and no ESM bundle of an app could load that.
await bundle({
  stdin: { contents: "export const loadCompiler = () => require('nunjucks/src/compiler.js');", resolveDir: root },
  outfile: 'dist/src/adapters/node/template-compiler.js',
  platform: 'neutral',
  format: 'esm',
  minifyWhitespace: true,
  plugins: [
    {
      name: 'no-events',
      setup({ onResolve, onLoad }) {
        onResolve({ filter: /^events$/ }, ({ path }) => ({ path, namespace: 'unused' }));
        onLoad({ filter: /./, namespace: 'unused' }, () => ({ contents: 'module.exports = function () {};' }));
      },
    },
  ],
});
