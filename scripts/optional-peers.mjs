// Entry points import their optional peers statically, which is what bundlers need. Under Node, a missing package would
// then fail before any code could explain it, and a top-level await would break require(). So in dist/node each peer is
// loaded by a small CommonJS file that says how to install it.
import { mkdirSync, writeFileSync } from 'node:fs';

const TEMPORAL = '@temporalio/client @temporalio/worker @temporalio/workflow @temporalio/activity';
const PEERS = {
  pg: { entry: 'postgres' },
  react: { entry: 'react' },
  '@opentelemetry/api': { entry: 'otel' },
  '@temporalio/activity': { entry: 'temporal', packages: TEMPORAL },
};

function writeLoader(name) {
  const { entry, packages = name } = PEERS[name];
  mkdirSync('dist/node', { recursive: true });
  writeFileSync(
    `dist/node/${entry}-peer.cjs`,
    `try {
  module.exports = require('${name}');
} catch (cause) {
  if (cause.code !== 'MODULE_NOT_FOUND') throw cause;
  throw new Error('loopchart/${entry} needs ${packages}. Run: npm install ${packages}', { cause });
}
`,
  );
  // This path holds from dist/node and from dist/cli.
  return `../node/${entry}-peer.cjs`;
}

/** An esbuild plugin. Node checks named imports before it runs a loader, so they go through a module that esbuild resolves. */
export const optionalPeers = {
  name: 'optional-peers',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: new RegExp(`^(${Object.keys(PEERS).join('|')})$`) }, ({ path, namespace }) => ({
      path,
      namespace: namespace === 'peer' ? 'peer-loader' : 'peer',
    }));
    onResolve({ filter: /-peer\.cjs$/ }, () => ({ external: true }));
    onLoad({ filter: /./, namespace: 'peer' }, ({ path }) => ({
      contents: `module.exports = require('${path}').default;`,
    }));
    onLoad({ filter: /./, namespace: 'peer-loader' }, ({ path }) => ({
      contents: `export { default } from '${writeLoader(path)}';`,
    }));
  },
};
