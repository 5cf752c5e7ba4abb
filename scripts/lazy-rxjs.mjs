// Under Node, loading RxJS means reading all its operators, which takes a third of the engine's own start. So dist/node
// loads only the module of each class, when its first object is made. It is still the app's one copy of RxJS.
import { mkdirSync, writeFileSync } from 'node:fs';

/** These modules import only classes of RxJS, and use them only with `new`. */
const IMPORTERS = /[\\/](event-stream|connect-run|runs|thread-stream)\.js$/;
const CLASSES = ['Subject', 'AsyncSubject', 'Subscription'];

const defineLoader = (name) => `${name}: () => require('rxjs/internal/${name}').${name},`;
const defineStandIn = (name) => `let Loaded${name};
export function ${name}(...args) {
  Loaded${name} ??= load.${name}();
  return new Loaded${name}(...args);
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
      writeFileSync('dist/node/rxjs-loader.cjs', `module.exports = {\n${CLASSES.map(defineLoader).join('\n')}\n};\n`);
      return {
        contents: `import load from '../node/rxjs-loader.cjs';
${CLASSES.map(defineStandIn).join('\n')}`,
      };
    });
  },
};
