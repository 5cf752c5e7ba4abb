// Serves the page and its API on loopback. The orders and the conversations are in two SQLite files, so they outlast it.
import { mkdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { DatabaseSync } from '@photostructure/sqlite';
import { buildSync } from 'esbuild';
import { createRuntime } from 'loopchart';
import { nodeListener } from 'loopchart/node';
import { sqliteStore } from 'loopchart/sqlite';
import { createApi, createDeps } from './api.js';
import { RETURNS_POLICY, TABLES } from './shop.js';
import { standIn } from './stand-in.js';
import { support } from './support.js';

const PAGE = 'examples/support-chat/page';
const RECOVER_MS = 10_000;
const { DATA_DIR = '.cache/support-chat', PORT = '4310' } = process.env;

mkdirSync(DATA_DIR, { recursive: true });
const db = new DatabaseSync(`${DATA_DIR}/shop.db`);
db.exec(`${TABLES}
  INSERT OR IGNORE INTO orders
  VALUES ('A1', 'ann', 'kettle', 4000), ('A2', 'ann', 'teapot', 2450), ('B1', 'bob', 'lamp', 9000);`);
const store = sqliteStore(`${DATA_DIR}/chats.db`);
const runtime = createRuntime({ model: standIn(store), store });
const api = createApi(runtime, db);

// A refund that was approved just before a crash is paid even if its customer never comes back.
const recover = (): Promise<unknown> =>
  runtime.recover([support], { deps: ({ meta }) => createDeps(db, String(meta?.owner)) });
setInterval(() => recover().catch(console.error), RECOVER_MS);

const [script] = buildSync({
  entryPoints: [`${PAGE}/main.tsx`],
  bundle: true,
  format: 'esm',
  write: false,
}).outputFiles;
const files = new Map([
  ['/', ['text/html', readFileSync(`${PAGE}/index.html`, 'utf8')]],
  ['/style.css', ['text/css', readFileSync(`${PAGE}/style.css`, 'utf8')]],
  ['/main.js', ['text/javascript', script?.text]],
  ['/returns', ['text/plain', RETURNS_POLICY]],
]);

const server = createServer(
  nodeListener((request) => {
    const [type, text] = files.get(new URL(request.url).pathname) ?? [];
    return type ? new Response(text, { headers: { 'content-type': `${type}; charset=utf-8` } }) : api(request);
  }),
);
server.listen(Number(PORT), '127.0.0.1', () => {
  console.log(`Open http://127.0.0.1:${(server.address() as AddressInfo).port}/\nTo start afresh, delete ${DATA_DIR}.`);
});
