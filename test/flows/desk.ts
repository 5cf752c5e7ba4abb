import { askForClarification, createRuntime, defineLoop, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { assign, createMachine } from 'xstate';
import { action, follow, noGuards } from '../engine/harness.js';

export const desk = createMachine({
  initial: 'anonymous',
  on: { lock: '.locked' },
  states: {
    anonymous: { description: 'Find out who the customer is.', on: { signedIn: 'known' } },
    known: {
      description: 'Help them.',
      on: { 'action.refund': { guard: ({ event }) => event.params.cents <= 10_000, target: 'refunded' } },
    },
    refunded: {},
    locked: {},
  },
});

const log = assign({ seen: ({ context, event }) => [...context.seen, event.text ?? event.type] });

/** Allows everything, and lists what it has taken. */
export const diary = createMachine({
  context: { seen: [] },
  on: { 'action.refund': { actions: log }, '*': { actions: log } },
});

export const signIn = { action: 'sign_in' };
export const refund = (cents = 500) => ({ action: 'refund', params: { cents } });
export const done = { answer: 'Done.' };
export const ask = { action: 'ask_for_clarification', params: { question: 'Sure?' } };

/** `paid` lists the refunds whose handler began. `onRefund` is the rest of that handler. */
export function shop({ onRefund = () => op.Continue(), refund: changes = {}, ...config } = {}) {
  const paid = [];
  const pay = (ctx) => {
    paid.push(ctx.params.cents);
    return onRefund(ctx);
  };
  const loop = defineLoop({
    name: 'support',
    instruction: 'Help.',
    ...noGuards,
    flow: desk,
    actions: [
      action('sign_in', () => op.Continue({ send: { type: 'signedIn' } }), { idempotent: true }),
      action('refund', pay, { params: v.object({ cents: v.number() }), ...changes }),
      askForClarification,
    ],
    ...config,
  });
  return { loop, paid };
}

export function runtimeWith(turns, options = {}, script = {}) {
  const model = scriptedModel(turns, script);
  const runtime = createRuntime({ model, ...options });
  const say = (loop, text, more) => {
    const run = runtime.run(loop, text, { thread: 't', ...more });
    return Object.assign(run, { events: follow(run) });
  };
  return { model, runtime, say };
}

export const approve = async (run) => run.respond((await run.settled).waits[0].waitId, { approved: true });
