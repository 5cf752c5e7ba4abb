// A loop with every kind of part, served by instances that can all be replaced, for the tests of `useChat` and AG-UI.
import { askForClarification, defineTool, op } from 'loopchart';
import * as v from 'valibot';
import { expect } from 'vitest';
import { action, loopWith } from '../engine/harness.js';
import { instances } from './instances.js';

export const soon = (read) => expect.poll(read, { timeout: 20_000 });
export const looking = { action: 'look', params: { order: 7 }, thought: 'The order first.' };
export const mailing = { action: 'mail', params: { to: 'ann@example.com' } };
export const locating = { action: 'locate' };
export const asking = (question) => ({ action: 'ask_for_clarification', params: { question } });
export const cutOff = { text: '{"@action": "directly_answer", "answer_payload": "It is $900~', finish: 'length' };

export function openShop(turns, handler = {}, { loop, script } = {}) {
  const ran = [];
  const send = ({ to }) => {
    ran.push(to);
    return { sentTo: to };
  };
  const mail = {
    description: 'Mail.',
    approval: true,
    params: v.object({ to: v.pipe(v.string(), v.email()) }),
    execute: send,
  };
  const inPage = { description: 'Locate.', client: true, result: v.object({ city: v.string() }) };
  const look = ({ emit, params }) => {
    emit.reference({ title: 'Terms', url: 'https://example.com/terms' });
    emit.reference({ title: 'Handbook' });
    return op.Continue({ feedback: { order: params.order, total: 12 } });
  };
  const actions = [
    action('look', look, { params: v.object({ order: v.number() }) }),
    defineTool({ name: 'hidden', description: 'Hide.', execute: () => 'SECRET' }),
    defineTool({ name: 'broken', description: 'Break.', execute: () => Promise.reject(new Error('SECRET')) }),
    action('dump', () => op.Continue({ feedback: 'Long.', shown: '日'.repeat(990_000) })),
    action('give_up', () => op.Fail('SECRET')),
    defineTool({ name: 'mail', ...mail, editable: true }),
    defineTool({ name: 'fixed_mail', ...mail }),
    defineTool({ name: 'locate', ...inPage }),
    defineTool({ name: 'track', ...inPage, approval: true }),
    defineTool({ name: 'postcode', ...inPage, result: v.string() }),
    askForClarification,
  ];
  actions.push(loopWith({ name: 'clerk', description: 'Delegate.', actions: [...actions] }).asAction());
  const expose = { actions: ['clerk', 'look', 'mail', 'broken', 'locate', 'dump'], reasoning: true, sources: true };
  const all = instances(turns, { script, loop: { actions, ...loop }, handler: { expose, ...handler } });
  let servers = [all.a, all.b];
  let count = 0;
  const as = (user) => servers[count++ % 2].as(user);
  return {
    ...all,
    ran,
    as,
    fetch: (...request) => as('boss').fetch(...request),
    restart() {
      for (const { die } of servers) die();
      servers = [all.instance(), all.instance()];
    },
  };
}
