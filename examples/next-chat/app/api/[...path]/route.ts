import { createRuntime } from 'loopchart';
import { createHandler } from 'loopchart/server';
import { sqliteStore } from 'loopchart/sqlite';
import { after } from 'next/server';
import { assistant } from '../../../lib/assistant';
import { model } from '../../../lib/model';

const handler = createHandler({
  runtime: createRuntime({ model, store: sqliteStore('.loopchart/chat.db') }),
  loops: [assistant],
  basePath: '/api',
  // Everyone is the same user here. Read your own session from the request before you deploy this.
  authenticate: () => ({ id: 'demo' }),
  mayApprove: ({ user, owner }) => user.id === owner,
  expose: { actions: ['weather', 'sendMail'], sources: true },
  waitUntil: after,
});

export { handler as GET, handler as POST };
