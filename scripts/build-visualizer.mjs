// Bundles the visualizer's page into dist, so that what it is made with stays a dev dependency.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const root = fileURLToPath(new URL('..', import.meta.url));
const outdir = join(root, 'dist/visualizer/page');

const { outputFiles, metafile } = await build({
  absWorkingDir: root,
  entryPoints: ['visualizer/page/main.tsx', 'visualizer/page/styles/main.css'],
  entryNames: '[name]',
  outdir,
  bundle: true,
  minify: true,
  target: ['chrome123', 'firefox125', 'safari17.5'],
  legalComments: 'none',
  metafile: true,
  write: false,
});

function noticeOf(folder) {
  const { name, version } = JSON.parse(readFileSync(join(root, folder, 'package.json'), 'utf8'));
  const file = readdirSync(join(root, folder)).find((entry) => /^licen[cs]e/i.test(entry));
  if (!file) throw new Error(`${name} is bundled into the page, but has no licence file.`);
  return `${name} ${version}\n\n${readFileSync(join(root, folder, file), 'utf8').trim()}`;
}

// The notices go in the script itself, so that every saved page carries them.
const bundled = Object.values(metafile.outputs).flatMap(({ inputs }) => Object.keys(inputs));
const folders = new Set(bundled.flatMap((input) => input.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []));
const notices = [...folders].sort().map(noticeOf).join('\n\n----------\n\n');
const footer = `/*! This page includes:\n\n${notices.replaceAll('*/', '* /').replaceAll('\r', '')}\n*/\n`;

mkdirSync(outdir, { recursive: true });
for (const { path, text } of outputFiles) {
  // Inlined in HTML, "<!--" and then "<script" would hide the script's end. esbuild escapes only "</script".
  const whole = path.endsWith('.js') ? text.replace(/<(?=script)/gi, '\\x3C') + footer : text;
  writeFileSync(path, whole);
}
