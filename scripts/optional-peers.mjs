// Entry points import their optional peers statically, which is what bundlers need. Under Node, a missing package would
// then fail before any code could explain it, and a top-level await would break require(). So in dist/node each peer is
// loaded through a small CommonJS file, and the error says how to install it.
import { mkdirSync, writeFileSync } from 'node:fs';

const TEMPORAL = '@temporalio/client @temporalio/worker @temporalio/workflow @temporalio/activity';
const PEERS = {
  pg: { entry: 'postgres' },
  react: { entry: 'react' },
  '@opentelemetry/api': { entry: 'otel' },
  '@temporalio/activity': { entry: 'temporal', packages: TEMPORAL },
};

/** Writes the peer's CommonJS file, and returns the module that loads it. */
function writeLoader(name) {
  const { entry, packages = name } = PEERS[name];
  mkdirSync('dist/node', { recursive: true });
  writeFileSync(`dist/node/${entry}-peer.cjs`, `module.exports = () => require('${name}');\n`);
  // The file itself must not throw: Node 20 would also report that as uncaught. Its path holds from dist/cli too.
  return `import load from '../node/${entry}-peer.cjs';
let peer;
try {
  peer = load();
} catch (cause) {
  if (cause.code !== 'MODULE_NOT_FOUND') throw cause;
  throw new Error('loopchart/${entry} needs ${packages}. Run: npm install ${packages}', { cause });
}
export default peer;`;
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
    onLoad({ filter: /./, namespace: 'peer-loader' }, ({ path }) => ({ contents: writeLoader(path) }));
  },
};
