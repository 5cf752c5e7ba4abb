import { build } from 'esbuild';
import { useLoop } from 'loopchart/react';
import { createElement } from 'react';
import { renderToString } from 'react-dom/server';
import { expect, test, vi } from 'vitest';

async function bundled(contents) {
  const options = { bundle: true, write: false, metafile: true, format: 'iife', external: ['react'] };
  const { metafile } = await build({ ...options, stdin: { contents, resolveDir: import.meta.dirname } });
  return Object.keys(Object.values(metafile.outputs)[0].inputs).join('\n');
}

test('a page that only follows remote runs bundles no engine', async () => {
  const page = (name) =>
    `import { ${name} } from 'loopchart'; import { useLoop } from 'loopchart/react'; console.log(${name}, useLoop);`;
  const engine = /xstate|nunjucks|valibot|machines\/|prompts\/|src\/(session|runtime|stages)\//;
  expect(await bundled(page('connectRun'))).not.toMatch(engine);
  expect(await bundled(page('createRuntime'))).toMatch(engine);
});

test('rendering on a server starts nothing', async () => {
  const open = vi.fn();
  expect(renderToString(createElement(() => useLoop(open, { startOn: [] }).status))).toBe('idle');
  await new Promise((resolve) => setTimeout(resolve));
  expect(open).not.toHaveBeenCalled();
});
