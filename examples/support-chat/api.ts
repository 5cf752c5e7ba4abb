import type { DatabaseSyncInstance } from '@photostructure/sqlite';
import type { Runtime } from 'loopchart';
import { createHandler, type Handler } from 'loopchart/server';
import { shopOf } from './shop.js';
import { type SupportDeps, support } from './support.js';

/** A visitor who hasn't signed in has a random id, so that their conversation is their own. */
export function createDeps(db: DatabaseSyncInstance, owner: string): SupportDeps {
  return { shop: shopOf(db, owner), isSignedIn: !owner.startsWith('guest-') };
}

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
    deps: (owner) => createDeps(db, owner),
    mayApprove: ({ user }) => user.isStaff,
    expose: { actions: ['list_orders', 'refund'], sources: true, vars: ['refunds'], output: true },
    basePath: '/api',
  });
}
