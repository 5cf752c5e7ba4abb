import type { DatabaseSyncInstance } from '@photostructure/sqlite';
import type { Runtime } from 'loopchart';
import { createHandler, type Handler } from 'loopchart/server';
import { shopOf } from './shop.js';
import { support } from './support.js';

/** Every route of the chat and of the staff's queue. */
export function createApi(runtime: Runtime, db: DatabaseSyncInstance): Handler {
  return createHandler({
    runtime,
    loops: [support],
    // The example believes whoever a request says it is from. An app looks up its session here.
    authenticate(request) {
      const id = request.headers.get('x-user');
      return id ? { id, isStaff: id === 'staff' } : undefined;
    },
    deps: (owner) => ({ shop: shopOf(db, owner) }),
    mayApprove: ({ user }) => user.isStaff,
    expose: { actions: ['list_orders', 'refund'], sources: true, vars: ['refunds'], output: true },
    basePath: '/api',
  });
}
