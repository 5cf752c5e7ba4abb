// Checked by `npm run check`. An unused @ts-expect-error is an error, so each line below can fail.
import {
  type Action,
  createRuntime,
  defineAction,
  defineGuard,
  defineLoop,
  defineTool,
  type FlowEvents,
  type FlowState,
  type JsonObject,
  type Loop,
  type LoopCtx,
  type Op,
  op,
  type Run,
  requestVerification,
  setupLoop,
} from 'loopchart';
import { withCapabilities } from 'loopchart/loops';
import type { TemporalRuntime } from 'loopchart/temporal';
import * as v from 'valibot';
import { expectTypeOf } from 'vitest';
import { createMachine, setup } from 'xstate';

const runtime = createRuntime();
const base = { name: 'support', instruction: '' };
const about = { name: 'a', description: '' };

const signIn = defineAction({
  name: 'sign_in',
  description: '',
  handle: () => op.Continue({ send: { type: 'signedIn', customer: 'c' } }),
});
const refund = defineTool({
  name: 'refund',
  description: '',
  params: v.object({ cents: v.number(), on: v.date(), items: v.array(v.object({ id: v.bigint() })) }),
  execute: ({ on }) => on.getTime(),
});

// A machine with no types takes any event.
const plain = createMachine({
  initial: 'anonymous',
  states: {
    anonymous: { description: 'Find out who the customer is.', on: { signedIn: 'known' } },
    known: { on: { 'action.refund': { guard: ({ event }) => event.params.cents <= 10_000, target: 'refunded' } } },
    refunded: {},
  },
});
const loose = runtime.run(defineLoop({ ...base, actions: [signIn, refund], flow: plain }));
loose.send({ type: 'anything', n: 1 });
expectTypeOf((await loose.result).flow.context).toEqualTypeOf<JsonObject>();
expectTypeOf((await runtime.run(defineLoop(base)).result).flow).toEqualTypeOf<FlowState | undefined>();
// @ts-expect-error not a machine
defineLoop({ ...base, flow: { initial: 'a' } });

interface SignedIn {
  type: 'signedIn';
  customer: string;
}
type Own = SignedIn | { type: 'lock' };
interface Context {
  paid: number;
}
type Value = 'anonymous' | 'known';

const desk = setup({
  types: { context: {} as Context, events: {} as FlowEvents<typeof refund | typeof signIn> | Own },
}).createMachine({
  context: { paid: 0 },
  initial: 'anonymous',
  states: {
    anonymous: { on: { signedIn: 'known', 'user.message': { guard: ({ event }) => event.text === 'Yes.' } } },
    known: {
      on: {
        'action.refund': {
          guard: ({ event }) => {
            expectTypeOf(event.params).toEqualTypeOf<{ cents: number; on: string; items: { id: string }[] }>();
            return event.vars.isOpen === true;
          },
        },
      },
    },
  },
});

const untypedOp = (): Op<{ n: number }> => op.Continue();
const untypedHook = (ctx: LoopCtx<{ n: number }>): void => void ctx.flow?.value;

const support = defineLoop({
  name: 'support',
  instruction: ({ flow }) => flow.value,
  vars: { n: 0 },
  flow: desk,
  actions: [
    signIn,
    refund,
    requestVerification,
    defineAction({
      ...about,
      handle: ({ flow }) => {
        expectTypeOf(flow.value).toEqualTypeOf<Value>();
        expectTypeOf(flow.context.paid).toEqualTypeOf<number>();
        return op.Continue({ send: [{ type: 'lock' }, { type: 'signedIn', customer: 'c' }] });
      },
    }),
    defineTool({ ...about, execute: (_, { flow }) => expectTypeOf(flow.value).toEqualTypeOf<Value>() }),
    defineAction({ ...about, handle: untypedOp }),
    defineAction({ ...about, handle: (_) => op.Continue({ send: { type: 'signedIn', customer: 'c' } }) }),
    // @ts-expect-error a misspelt event
    defineAction({ ...about, handle: () => op.Continue({ send: { type: 'lokc' } }) }),
    // @ts-expect-error an event without its data
    defineAction({ ...about, handle: async (_) => op.Exit({ send: { type: 'signedIn' } }) }),
  ],
  guards: [
    defineGuard({
      name: 'g',
      check: ({ flow }) => (flow.context.paid ? op.Continue({ send: { type: 'lock' } }) : undefined),
    }),
    // @ts-expect-error a misspelt event
    defineGuard({ name: 'h', check: () => op.Fail('No.', { send: { type: 'lokc' } }) }),
  ],
  init: () => op.Continue({ send: [{ type: 'lock' }] }),
  join: (_) => op.Continue({ send: { type: 'signedIn', customer: 'c' } }),
  finalize: () => op.Continue({ send: { type: 'signedIn', customer: 'c' } }),
  postIteration: [
    untypedHook,
    ({ flow }) => (flow.value === 'known' ? op.Exit({ send: { type: 'lock' } }) : undefined),
  ],
});
// @ts-expect-error a misspelt event in a hook with no parameter
defineLoop({ ...base, flow: desk, init: () => op.Continue({ send: { type: 'lokc' } }) });
// @ts-expect-error a misspelt event in a hook
defineLoop({ ...base, flow: desk, init: (_) => op.Wait({ question: '', send: { type: 'lokc' } }) });
defineLoop({
  ...base,
  flow: desk,
  // @ts-expect-error a misspelt event in an action of a loop with no vars
  actions: [defineAction({ ...about, handle: () => op.Exit({ send: { type: 'x' } }) })],
});
// @ts-expect-error a misspelt setting
defineLoop({ ...base, flow: desk, maxIteration: 1 });

const run = runtime.run(support);
run.send({ type: 'signedIn', customer: 'c' });
// @ts-expect-error not an event of this flow
run.send({ type: 'lokc' });
// @ts-expect-error only the engine sends this
run.send({ type: 'user.message', text: 'Yes.' });
// @ts-expect-error only the engine sends this
run.send({ type: 'action.sign_in', params: {}, vars: {} });
expectTypeOf((await run.result).flow.value).toEqualTypeOf<Value>();
expectTypeOf((await (await runtime.resume(support, 'id')).result).flow.context.paid).toEqualTypeOf<number>();
runtime.threads.send('t', support, { type: 'signedIn', customer: 'c' });
// @ts-expect-error not an event of this flow
runtime.threads.send('t', support, { type: 'lokc' });
// @ts-expect-error a copy keeps the flow's types
runtime.threads.send('t', withCapabilities(support.with({ name: 'copy' }), {}), { type: 'lokc' });
runtime.threads.send('t', support.with({ flow: plain }), { type: 'anything' });
support.with({ init: ({ flow }) => void expectTypeOf(flow.value).toEqualTypeOf<Value>() });
defineLoop({ ...base, join: ({ child }) => void expectTypeOf(child(support).flow.value).toEqualTypeOf<Value>() });

declare const temporal: TemporalRuntime;
const remote = await temporal.start(support);
remote.send({ type: 'lock' });
// @ts-expect-error not an event of this flow
remote.send({ type: 'lokc' });
expectTypeOf((await (await temporal.get(support, 'id')).result).flow.value).toEqualTypeOf<Value>();

// Code that knows nothing of flows takes these as it takes others.
support satisfies Loop<{ n: number }>;
run satisfies Run<{ n: number }, unknown>;
defineLoop<{ n: number }>({ ...base, vars: { n: 0 }, flow: desk, actions: [signIn, refund] });
const list = [signIn];
list.push(refund);
list satisfies Action[];

// The params that a machine declares have to fit the action's.
const expecting = <Params>() =>
  setup({ types: { events: {} as { type: 'action.refund'; params: Params } } }).createMachine({});
defineLoop({ ...base, flow: expecting<{ cents: number; on: string }>(), actions: [signIn, refund] });
// @ts-expect-error a param of another type
defineLoop({ ...base, flow: expecting<{ cents: string }>(), actions: [signIn, refund] });
// @ts-expect-error the flow gets a date as a string
defineLoop({ ...base, flow: expecting<{ on: Date }>(), actions: [refund] });
const both = [signIn, refund];
// @ts-expect-error a param that the action lacks
defineLoop({ ...base, flow: expecting<{ euros: number }>(), actions: both });
// @ts-expect-error an inline action with no params
defineLoop({ ...base, flow: desk, actions: [defineTool({ name: 'refund', description: '', execute: (_) => 1 })] });

const renamed = refund.with({ name: 'repay' });
const handOver = support.asAction({ name: 'hand_over' });
const approved = refund.with({ approval: true });
expectTypeOf<FlowEvents<typeof renamed | typeof handOver | typeof approved>['type']>().toEqualTypeOf<
  'action.repay' | 'action.hand_over' | 'action.refund' | 'user.message'
>();

// A machine in the loop's own definition.
defineLoop({
  ...base,
  flow: createMachine({ context: { n: 0 }, on: { 'action.refund': { guard: ({ event }) => event.params.cents > 0 } } }),
  init: ({ flow }) => void expectTypeOf(flow.context.n).toEqualTypeOf<number>(),
});

// Under setupLoop, by the machine's type.
const byMachine = setupLoop<{ flow: typeof desk }>();
byMachine.defineAction({ ...about, handle: ({ flow }) => op.Continue({ feedback: flow.context.paid }) });
// @ts-expect-error a misspelt event
byMachine.defineAction({ ...about, handle: () => op.Continue({ send: { type: 'lokc' } }) });
byMachine.defineLoop({ ...base, flow: desk });
// @ts-expect-error the flow is left out
byMachine.defineLoop(base);

// Under setupLoop, by its parts, so that the machine can be built from the actions.
const byParts = setupLoop<{ vars: { limit: number }; flow: { events: Own; context: Context } }>();
const pay = byParts.defineAction({
  name: 'pay',
  description: '',
  params: v.object({ cents: v.number() }),
  handle: ({ flow }) => op.Continue({ feedback: flow.context.paid + 1, send: { type: 'lock' } }),
});
// @ts-expect-error a misspelt event
byParts.defineAction({ ...about, handle: () => op.Continue({ send: { type: 'lokc' } }) });
const till = setup({ types: { context: {} as Context, events: {} as FlowEvents<typeof pay> | Own } }).createMachine({
  context: { paid: 0 },
  on: { 'action.pay': { guard: ({ event }) => event.params.cents <= event.vars.limit } },
});
runtime.run(byParts.defineLoop({ ...base, flow: till, actions: [pay] })).send({ type: 'lock' });
// @ts-expect-error an untyped machine leaves the events as setupLoop was given them
runtime.run(byParts.defineLoop({ ...base, flow: plain, actions: [pay] })).send({ type: 'lokc' });
const lockOnly = setup({ types: { context: {} as Context, events: {} as { type: 'lock' } } }).createMachine({
  context: { paid: 0 },
});
// @ts-expect-error the machine lacks an event that the actions may send
byParts.defineLoop({ ...base, flow: lockOnly });
// @ts-expect-error an action that reads the flow, in a loop that has none
defineLoop({ ...base, vars: { limit: 1 }, actions: [pay] });
// @ts-expect-error the loop's flow types its hooks, though setupLoop wasn't told of it
setupLoop<{ vars: object }>().defineLoop({ ...base, flow: desk, init: () => op.Continue({ send: { type: 'lokc' } }) });
