import { defineAction, defineLoop, defineTool, op } from 'loopchart';
import { explore } from 'loopchart/testing';
import * as v from 'valibot';
import { describe, expect, it } from 'vitest';
import { createMachine } from 'xstate';

const signIn = defineAction({
  name: 'sign_in',
  description: 'Sign in.',
  params: v.object({ pin: v.string() }),
  handle: ({ params }) => op.Continue(params.pin === '1234' ? { send: { type: 'signedIn' } } : {}),
});
const refund = defineTool({
  name: 'refund',
  description: 'Refund.',
  params: v.object({ cents: v.number() }),
  execute({ cents }, { deps }) {
    deps.paid += cents;
  },
});
const deskWith = (target) =>
  createMachine({
    initial: 'anonymous',
    states: {
      anonymous: { on: { signedIn: 'known' } },
      known: { on: { 'action.refund': { guard: ({ event }) => event.params.cents <= 10_000, target } } },
      refunded: {},
    },
  });
const loop = defineLoop({ name: 'shop', instruction: 'Help.', actions: [signIn, refund], flow: deskWith('refunded') });
const base = {
  loop,
  calls: { sign_in: [{ pin: '1234' }, { pin: '0000' }], refund: [{ cents: 6_000 }, { cents: 50_000 }] },
  deps: () => ({ paid: 0 }),
  never: ({ deps }) => deps.paid > 10_000,
  depth: 4,
};
const key = ({ deps }) => deps.paid;
const withRefund = (changes, more) => loop.with({ actions: [signIn, refund.with(changes)], ...more });

describe('explore', () => {
  it('says what its claim covers, and follows fewer paths with a key', async () => {
    const [all, merged] = [await explore(base), await explore({ ...base, key })];
    expect([all.holds, merged.holds, all.counterexample]).toEqual([true, true, undefined]);
    expect(merged.paths).toBeLessThan(all.paths / 2);
    expect(String(all)).toMatch(/depth of 4 calls.*refund \{"cents":6000\}, \{"cents":50000\}/s);
  });

  it('tells the shortest bad path as a story', async () => {
    const { text } = await explore({ ...base, loop: loop.with({ flow: deskWith('known') }) });
    expect(text).toBe(`In shop, it can happen in 3 moves:
  1. The model calls sign_in with {"pin":"1234"}.
       The flow moves to known.
  2. The model calls refund with {"cents":6000}.
  3. The model calls refund with {"cents":6000}.
Then "never" is true, with the flow in known.`);
  });

  it('keeps to its depth', async () => {
    expect((await explore({ ...base, loop: loop.with({ flow: deskWith('known') }), depth: 2 })).holds).toBe(true);
  });

  it('names the actions that it had no params for', async () => {
    expect((await explore({ ...base, calls: { sign_in: base.calls.sign_in } })).untried).toEqual(['refund']);
  });

  it('finds a handler that is wrongly marked idempotent, but only with crashes', async () => {
    const wrong = { ...base, key, loop: withRefund({ idempotent: true }) };
    expect((await explore(wrong)).holds).toBe(true);
    expect((await explore({ ...base, key, crashes: true })).holds).toBe(true);
    const { counterexample } = await explore({ ...wrong, crashes: true });
    expect(counterexample.moves.at(-1)).toEqual({ crash: 'after', handler: 'refund' });
    expect(counterexample.moves).toHaveLength(3);
  });

  it('sends a message while an approval waits', async () => {
    // Each run's vars allow one refund, so only two runs can pay twice.
    const once = defineAction({
      name: 'refund',
      description: 'Refund.',
      approval: true,
      verify: ({ vars }) => (vars.isPaid ? 'It has been paid.' : undefined),
      handle({ deps }) {
        deps.paid += 6_000;
        return op.Continue({ vars: { isPaid: true } });
      },
    });
    const init = ({ previous }) => op.Continue({ vars: previous?.vars });
    const byVars = defineLoop({ name: 'shop', instruction: 'Help.', vars: { isPaid: false }, actions: [once], init });
    const options = { ...base, calls: {}, key, loop: byVars };
    expect((await explore(options)).holds).toBe(true);
    const { moves } = (await explore({ ...options, messages: ['Again.'] })).counterexample;
    expect(moves.slice(0, 3)).toEqual([{ action: 'refund', params: {} }, { message: 'Again.' }, moves[0]]);

    const byFlow = { ...base, key, messages: ['Again.'], loop: withRefund({ approval: true }) };
    expect((await explore(byFlow)).holds).toBe(true);
  });

  it("plays a child's model", async () => {
    const child = loop.with({ flow: deskWith('known') });
    const parent = defineLoop({ name: 'front', instruction: 'Hand over.', actions: [child.asAction()] });
    const calls = { ...base.calls, shop: [{ input: 'Go.' }] };
    const { counterexample } = await explore({ ...base, key, loop: parent, calls });
    expect(counterexample.moves.map(({ action, loop }) => [action, loop])).toEqual([
      ['shop', undefined],
      ['sign_in', 'shop'],
      ['refund', 'shop'],
      ['refund', 'shop'],
    ]);
  });

  it('reports its progress, and stops past maxPaths or on a signal', async () => {
    const seen = [];
    await expect(explore({ ...base, maxPaths: 5, onProgress: ({ paths }) => seen.push(paths) })).rejects.toThrow(
      /stopped after 5 paths.*Give it a "key"/,
    );
    expect(seen).toEqual([1, 2, 3, 4, 5]);
    await expect(explore({ ...base, signal: AbortSignal.abort(new Error('Enough.')) })).rejects.toThrow('Enough.');
  });

  const shared = { paid: 0 };
  it.each([
    [{ calls: { refnud: [{}] } }, '"refnud", but the loop has no such action'],
    [{ calls: { refund: [{ euros: 1 }] } }, "doesn't fit its params"],
    [{ deps: () => shared }, 'gave the same object twice'],
    [{ key: () => new Map() }, '"key" has to give plain JSON'],
    [{ never: ({ deps }) => deps.shop.paid }, '"never" threw'],
    [{ loop: loop.with({ init: () => op.Continue({ vars: { at: Math.random() } }) }) }, "isn't deterministic"],
    [{ loop: loop.with({ init: () => op.Fail('No database.') }) }, 'there is nothing to explore'],
  ])('makes no claim when it is set up wrongly: %#', async (mistake, message) => {
    await expect(explore({ ...base, ...mistake })).rejects.toThrow(message);
  });
});
