// Bundles the page and serves it on loopback. The server takes no part in the analysis.
import { context } from 'esbuild';

const folder = import.meta.dirname;
const bundler = await context({
  entryPoints: [`${folder}/main.tsx`],
  outdir: folder,
  write: false,
  bundle: true,
  format: 'esm',
  loader: { '.log': 'text' },
});
const { port } = await bundler.serve({ host: '127.0.0.1', servedir: folder });
console.log(`Open http://127.0.0.1:${port}/`);
