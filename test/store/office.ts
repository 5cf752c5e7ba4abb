// A run that passes through nearly every state. Its model answers from the request alone, so it can be resumed anywhere.
import { defineLoop, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { action } from '../engine/harness.js';

const params = v.object({ text: v.string() });
const did = ({ deps, stepId }, what) => void deps?.did?.push(`${stepId} ${what}`);
const hook = (name) => (ctx) => did(ctx, name);

const adding = (name, config) =>
  action(
    name,
    (ctx) => {
      did(ctx, name);
      return op.Continue({
        vars: { facts: [...ctx.vars.facts, ctx.params.text] },
        feedback: `Did ${name}.`,
        timeline: { [name]: ctx.params.text },
      });
    },
    { params, ...config },
  );

export const note = adding('note', { idempotent: true });
export const pay = adding('pay', { approval: true });

export const clerk = defineLoop({
  name: 'clerk',
  instruction: 'Do the part.',
  vars: { facts: [] },
  actions: [note, pay],
  finalize: hook('finalize'),
});

export const split = action('split', () => op.Spawn(['a', 'b', 'c'].map((input) => ({ loop: 'clerk', input }))), {
  idempotent: true,
  join(ctx) {
    did(ctx, 'join');
    return op.Continue({ vars: { facts: [...ctx.vars.facts, ...ctx.children.flatMap(({ vars }) => vars.facts)] } });
  },
});

export const ask = action('ask', () => op.Wait({ question: 'Which?' }), { idempotent: true });

export const classify = action(
  'classify',
  async (ctx) => {
    did(ctx, 'classify');
    const { kind } = await ctx.forge({ name: 'kind', prompt: 'Which kind?', output: v.object({ kind: v.string() }) });
    return op.Continue({ vars: { kind }, reflect: 'standard' });
  },
  { idempotent: true },
);

export const office = defineLoop({
  name: 'office',
  instruction: 'Run the office.',
  reactive: 'Facts: {{ vars.facts }}',
  vars: { facts: [], kind: '' },
  actions: [note, split, ask, classify],
  children: [clerk],
  concurrency: 2,
  maxIterations: 7,
  verification: { every: 4 },
  perception: { every: 5 },
  init: hook('init'),
  postIteration: hook('postIteration'),
  finalize: hook('finalize'),
});

const call = (name, text) => ({ action: name, params: { text } });
const turns = {
  office: [{ action: 'split' }, { action: 'ask' }, { action: 'classify' }, ...Array(4).fill(call('note', 'again'))],
  clerk: [call('note', 'read'), call('pay', 'paid'), { answer: 'Part done.' }],
};
turns.office[6] = call('note', 'last');

export const officeModel = (options) =>
  scriptedModel(
    ({ purpose: { loop, iteration }, messages }) =>
      loop === 'office' && iteration === 2 && !messages.at(-1).content.includes('There is no action')
        ? { action: 'unheard_of' }
        : turns[loop][iteration - 1],
    {
      forge: {
        kind: { kind: 'invoice' },
        reflect: { advice: 'Go on.' },
        verify_goal: { met: false },
        judge_spin: { is_spinning: false },
        perceive: { topics: [], keywords: [], summary: 'Office work.', confidence: 1 },
        summarize_run: { summary: 'Much was done.' },
      },
      ...options,
    },
  );

/** Says yes to every wait, and gives the result. */
export async function attend(run, asked = []) {
  let settled = await run.settled;
  while (settled.status === 'waiting') {
    const [{ waitId, kind }] = settled.waits;
    asked.push(waitId);
    run.respond(waitId, kind === 'approval' ? { approved: true } : { text: 'That one.' });
    settled = await run.settled;
  }
  return settled;
}
