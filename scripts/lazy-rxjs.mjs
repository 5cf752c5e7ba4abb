// Under Node, loading RxJS means reading all its operators, which takes a third of the engine's own start. Most runs are only
// awaited, so in dist/node it is loaded when the first of its objects is made. It is still the app's one copy of RxJS.
import { mkdirSync, writeFileSync } from 'node:fs';

/** These modules import only classes of RxJS, and use them only with `new`. */
const IMPORTERS = /[\\/](event-stream|connect-run|runs|thread-stream)\.js$/;
const CLASSES = ['Subject', 'AsyncSubject', 'Subscription'];

const defineStandIn = (name) => `export function ${name}(...args) {
  rxjs ??= load();
  return new rxjs.${name}(...args);
}`;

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
let rxjs;
${CLASSES.map(defineStandIn).join('\n')}`,
      };
    });
  },
};
