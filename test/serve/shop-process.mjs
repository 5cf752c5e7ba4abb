// Serves the shop from the built package, on a SQLite file, and prints its port. Given "stuck", it never finishes a reply.
import { createServer } from 'node:http';
import { nodeListener } from 'loopchart/node';
import { sqliteStore } from 'loopchart/sqlite';
import { createShop } from './shop.mjs';

const [path, mode] = process.argv.slice(2);
const pause = mode === 'stuck' ? () => new Promise(() => {}) : undefined;
const server = createServer(nodeListener(createShop({ store: sqliteStore(path), pause }).handle));
server.listen(0, '127.0.0.1', () => console.log(server.address().port));
