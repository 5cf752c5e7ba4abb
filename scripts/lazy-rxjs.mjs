// Under Node, loading RxJS means reading all its operators, which takes a third of the engine's own start. Most runs are only
// awaited, so in dist/node it is loaded when the first Subject is made. It is still the app's one copy of RxJS.
import { mkdirSync, writeFileSync } from 'node:fs';

/** These import `Subject` and nothing else. */
const IMPORTERS = /[\\/](event-stream|connect-run)\.js$/;

/** An esbuild plugin. */
export const lazyRxjs = {
  name: 'lazy-rxjs',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^rxjs$/ }, ({ path, importer }) =>
      IMPORTERS.test(importer) ? { path, namespace: 'lazy' } : undefined,
    );
    onResolve({ filter: /rxjs-loader\.cjs$/ }, () => ({ external: true }));
    onLoad({ filter: /./, namespace: 'lazy' }, () => {
      mkdirSync('dist/node', { recursive: true });
      writeFileSync('dist/node/rxjs-loader.cjs', "module.exports = () => require('rxjs');\n");
      return {
        contents: `import load from '../node/rxjs-loader.cjs';
export function Subject() {
  return new (load().Subject)();
}`,
      };
    });
  },
};
