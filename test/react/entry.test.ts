import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { useLoop } from 'loopchart/react';
import { createElement } from 'react';
import { renderToString } from 'react-dom/server';
import { expect, test, vi } from 'vitest';

async function bundled(contents, more = {}) {
  const options = { bundle: true, write: false, metafile: true, format: 'iife', external: ['react'] };
  const { metafile } = await build({ ...options, ...more, stdin: { contents, resolveDir: import.meta.dirname } });
  return Object.keys(Object.values(metafile.outputs)[0].inputs).join('\n');
}

test('a page that only follows remote runs bundles no engine', async () => {
  const page = (name) =>
    `import { ${name} } from 'loopchart'; import { useLoop } from 'loopchart/react'; console.log(${name}, useLoop);`;
  const engine = /xstate|nunjucks|valibot|machines\/(?!backoff\.js)|prompts\/|src\/(session|runtime|stages)\//;
  expect(await bundled(page('connectRun'))).not.toMatch(engine);
  expect(await bundled(page('createRuntime'))).toMatch(engine);
});

test.each([
  ['useThread', 'loopchart/react', 12],
  ['createRuntime, defineAction, defineLoop, op', 'loopchart', 165],
])('{ %s } from %s costs a page at most %d KB, gzipped', async (names, entry, kilobytes) => {
  const stdin = { contents: `export { ${names} } from '${entry}';`, resolveDir: import.meta.dirname };
  const options = { stdin, bundle: true, minify: true, format: 'esm', write: false, external: ['react'] };
  const [{ contents }] = (await build(options)).outputFiles;
  expect(gzipSync(contents, { level: 9 }).length).toBeLessThanOrEqual(kilobytes * 1_024);
});

test('a bundle for a server has one copy of the engine', async () => {
  const page = "export { createRuntime } from 'loopchart'; export { useLoop } from 'loopchart/react';";
  const files = await bundled(page, { platform: 'node', format: 'esm', tsconfigRaw: {} });
  expect(files).toContain('dist/src/run/runtime.js');
  expect(files).not.toContain('dist/node/');
});

test('rendering on a server starts nothing', async () => {
  const open = vi.fn();
  expect(renderToString(createElement(() => useLoop(open, { startOn: [] }).status))).toBe('idle');
  await new Promise((resolve) => setTimeout(resolve));
  expect(open).not.toHaveBeenCalled();
});
