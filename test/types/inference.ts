// Checked by `npm run check`. An unused @ts-expect-error is an error, so each line below can fail.
import {
  createRuntime,
  defineAction,
  defineLoop,
  defineTool,
  loopLogic,
  op,
  requestVerification,
  setupLoop,
} from 'loopchart';
import * as v from 'valibot';
import { expectTypeOf } from 'vitest';
import { setup } from 'xstate';
import { z } from 'zod';

const notes = defineLoop({
  name: 'notes',
  instruction: ({ vars }) => vars.facts.join(),
  vars: { facts: [] as string[], count: 0 },
  options: v.object({ limit: v.optional(v.number(), 3) }),
  output: v.object({ total: v.number() }),
  actions: [
    defineAction({
      name: 'note',
      description: '',
      params: v.object({ text: v.string() }),
      handle: ({ params, vars, options }) => {
        expectTypeOf(params).toEqualTypeOf<{ text: string }>();
        expectTypeOf(vars.facts).toEqualTypeOf<string[]>();
        expectTypeOf(options.limit).toEqualTypeOf<number>();
        return op.Continue({ vars: { facts: [...vars.facts, params.text] } });
      },
    }),
    defineTool({
      name: 'add',
      description: '',
      params: z.object({ n: z.number() }),
      execute: ({ n }, { vars }) => expectTypeOf(n + vars.count).toEqualTypeOf<number>(),
    }),
    // @ts-expect-error a handler must return an op
    defineAction({ name: 'mute', description: '', handle: () => {} }),
    // @ts-expect-error a misspelt key
    defineAction({ name: 'typo', description: '', handle: () => op.Continue({ vars: { fcts: [] } }) }),
    // @ts-expect-error a misspelt key beside a right one, in an async handler
    defineAction({ name: 'late', description: '', handle: async () => op.Exit({ vars: { count: 1, fcts: [] } }) }),
    // @ts-expect-error a var of the wrong type
    defineAction({ name: 'kind', description: '', handle: () => op.Continue({ vars: { count: 'one' } }) }),
    // @ts-expect-error an output of the wrong type
    defineAction({ name: 'out', description: '', handle: () => op.Exit({ output: { total: 'one' } }) }),
    requestVerification,
  ],
  init: ({ vars }) => (vars.count > 0 ? op.Exit({ output: { total: 0 } }) : undefined),
  postIteration: [({ vars }) => op.Continue({ vars: { count: vars.count + 1 } }), () => {}],
  // @ts-expect-error finalize can't spawn
  finalize: () => op.Spawn({ loop: 'notes', input: '' }),
});

const runtime = createRuntime();
const result = await runtime.run(notes, 'text', { vars: { count: 1 }, options: { limit: 2 } }).result;
expectTypeOf(result.vars).toEqualTypeOf<{ facts: string[]; count: number }>();
expectTypeOf(result.output).toEqualTypeOf<{ total: number } | undefined>();
// @ts-expect-error an unknown option
runtime.run(notes, 'text', { options: { limt: 2 } });

expectTypeOf(await runtime.forge({ name: 'n', prompt: '', output: v.object({ ok: v.boolean() }) })).toEqualTypeOf<{
  ok: boolean;
}>();

interface Vars {
  total: number;
}
const typed = setupLoop<{ vars: Vars; deps: { db: Map<string, number> } }>();
const lookUp = typed.defineAction({
  name: 'look_up',
  description: '',
  params: v.object({ key: v.string() }),
  handle: ({ deps, params }) => op.Continue({ vars: { total: deps.db.get(params.key) ?? 0 } }),
});
const parent = typed.defineLoop({
  name: 'parent',
  instruction: '',
  vars: { total: 0 },
  actions: [lookUp, notes.asAction(), requestVerification.with({ name: 'check' })],
  children: [notes],
  join: ({ child }) => op.Continue({ vars: { total: child(notes).vars.count + (child(notes).output?.total ?? 0) } }),
});
runtime.run(parent, '', { deps: { db: new Map() } });
// @ts-expect-error deps of the wrong type
runtime.run(parent, '', { deps: { db: 1 } });
// @ts-expect-error an action that needs vars which the loop lacks
defineLoop({ name: 'other', instruction: '', vars: { other: 1 }, actions: [lookUp] });

setup({ actors: { notes: loopLogic(notes, runtime) } }).createMachine({
  invoke: {
    src: 'notes',
    input: 'text',
    onDone: { actions: ({ event }) => expectTypeOf(event.output.vars.count).toEqualTypeOf<number>() },
  },
});
