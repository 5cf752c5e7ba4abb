// Serves the page and its API on loopback. Nothing outlasts the process.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { DatabaseSync } from '@photostructure/sqlite';
import { buildSync } from 'esbuild';
import { createRuntime, memoryStore } from 'loopchart';
import { nodeListener } from 'loopchart/node';
import { createApi } from './api.js';
import { shopOf, TABLES } from './shop.js';
import { standIn } from './stand-in.js';

const PAGE = 'examples/support-chat/page';

const db = new DatabaseSync(':memory:');
db.exec(`${TABLES}
  INSERT INTO orders VALUES ('A1', 'ann', 'kettle', 4000), ('A2', 'ann', 'teapot', 2450), ('B1', 'bob', 'lamp', 9000);`);
const store = memoryStore();
const model = standIn(store, (customer) => shopOf(db, customer).orders());
const api = createApi(createRuntime({ model, store }), db);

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
]);

const server = createServer(
  nodeListener((request) => {
    const [type, text] = files.get(new URL(request.url).pathname) ?? [];
    return type ? new Response(text, { headers: { 'content-type': `${type}; charset=utf-8` } }) : api(request);
  }),
);
server.listen(0, '127.0.0.1', () => console.log(`Open http://127.0.0.1:${(server.address() as AddressInfo).port}/`));
