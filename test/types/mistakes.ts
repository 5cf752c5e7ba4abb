// Checked by `npm run check`. An unused @ts-expect-error is an error, so each line below can fail.
import {
  type AnyLoop,
  type ChildRequest,
  createRuntime,
  defineAction,
  defineLoop,
  type Loop,
  loopLogic,
  op,
  setupLoop,
} from 'loopchart';
import { withCapabilities } from 'loopchart/loops';
import * as v from 'valibot';

const runtime = createRuntime();
const base = { name: 'a', instruction: '' };
const vars = { today: '', mode: 'fast' as 'fast' | 'slow', seen: [] as { id: number; tags: string[] }[] };
const output = v.object({ kind: v.picklist(['a', 'b']), ids: v.array(v.number()) });
declare const flag: boolean;

// Hooks with no parameter.
defineLoop({
  ...base,
  vars,
  output,
  init: () => op.Continue({ vars: { today: new Date().toDateString(), mode: 'slow', seen: [{ id: 1, tags: ['x'] }] } }),
  join: async () => (flag ? op.Continue({ vars: { seen: [], today: undefined } }) : undefined),
  postIteration: [() => op.Continue(), () => op.Fail('No.', { vars: {} }), () => op.Exit({ vars })],
  finalize: () => op.Exit({ output: { kind: 'a', ids: [1] } }),
});
defineLoop({ ...base, init: () => op.Continue({ vars: { undeclared: 1 } }) });
// @ts-expect-error a misspelt var
defineLoop({ ...base, vars, init: () => op.Continue({ vars: { tody: '' } }) });
// @ts-expect-error a misspelt var beside a right one
defineLoop({ ...base, vars, init: async () => op.Exit({ vars: { mode: 'slow', tody: '' } }) });
// @ts-expect-error a misspelt var in one branch
defineLoop({ ...base, vars, init: () => (flag ? op.Continue() : op.Continue({ vars: { tody: '' } })) });
// @ts-expect-error a var of the wrong type
defineLoop({ ...base, vars, postIteration: [() => op.Continue({ vars: { today: 1 } })] });
// @ts-expect-error a value that the var can't have
defineLoop({ ...base, vars, finalize: () => op.Fail('No.', { vars: { mode: 'quick' } }) });
// @ts-expect-error a misspelt var in a wait
defineLoop({ ...base, vars, init: () => op.Wait({ question: '', vars: { tody: '' } }) });
// @ts-expect-error a misspelt var beside a spawn
defineLoop({ ...base, vars, init: () => op.Spawn({ loop: 'a', input: '' }, { vars: { tody: '' } }) });
// @ts-expect-error a misspelt key of the op
defineLoop({ ...base, vars, init: () => op.Continue({ vars: { today: '' }, feedbak: '' }) });
// @ts-expect-error an output of the wrong type
defineLoop({ ...base, output, init: () => op.Exit({ output: { kind: 'c', ids: [] } }) });
// @ts-expect-error an output with no schema
defineLoop({ ...base, init: () => op.Exit({ output: 1 }) });
defineLoop({
  ...base,
  output,
  actions: [defineAction({ name: 'a', description: '', handle: () => op.Exit({ output: { kind: 'a', ids: [] } }) })],
});

// op.Spawn.
const child = defineLoop({ ...base, vars, options: v.object({ limit: v.optional(v.number(), 3) }) });
const other = defineLoop({ ...base, vars: { to: '' } });
declare const unknownLoop: AnyLoop;
declare const requests: ChildRequest[];
const built = ['a'].map((input) => ({ loop: child, input, vars: { mode: 'slow' } }));
op.Spawn({ loop: child, input: '', vars: { mode: 'slow', seen: [] }, options: { limit: 1 }, handoff: true });
op.Spawn([
  { loop: child, input: '', vars: { today: '' } },
  { loop: other, input: '', vars: { to: '' } },
  { loop: 'named', input: '', vars: { anything: 1 } },
  { loop: unknownLoop, input: '', options: { anything: 1 } },
]);
op.Spawn(built);
op.Spawn(requests);
op.Spawn([...built, { loop: other, input: '', vars: { to: '' } }]);
op.Spawn(flag ? { loop: child, input: '', vars: { today: '' } } : { loop: other, input: '', vars: { to: '' } });
op.Spawn([]);
op.Spawn<{ n: number }>({ loop: child, input: '', vars: { today: '' } }, { vars: { n: 1 } });
export const spawnAny = <Vars extends object>(loop: Loop<Vars>, patch: Partial<Vars>) =>
  op.Spawn({ loop, input: '', vars: patch } as ChildRequest);
// @ts-expect-error a misspelt var
op.Spawn({ loop: child, input: '', vars: { mode: 'slow', tody: '' } });
// @ts-expect-error a var of the wrong type
op.Spawn({ loop: child, input: '', vars: { today: 1 } });
// @ts-expect-error a misspelt option
op.Spawn({ loop: child, input: '', options: { limt: 1 } });
// @ts-expect-error a misspelt var in a mapped list
op.Spawn(['a'].map((input) => ({ loop: child, input, vars: { mode: 'slow', tody: input } })));
op.Spawn([
  { loop: child, input: '', vars: { today: '' } },
  // @ts-expect-error a var of the other child
  { loop: other, input: '', vars: { today: '' } },
]);
// @ts-expect-error a misspelt key of the request
op.Spawn({ loop: child, input: '', handof: true });
// @ts-expect-error no input
op.Spawn({ loop: child });

// Deps.
const deps = { db: new Map<string, number>() };
const stored = setupLoop<{ deps: typeof deps }>().defineLoop(base);
const optional = setupLoop<{ deps: Partial<typeof deps> }>();
const needy = defineLoop({ ...base, needs: ['db'] });
runtime.run(stored, '', { deps });
runtime.run(needy, '', { deps: { ...deps, more: 1 } });
runtime.run(optional.defineLoop(base));
runtime.run(defineLoop(base).with({ maxIterations: 3 }));
runtime.run(needy.with({ needs: [] }));
runtime.run(withCapabilities(defineLoop(base), {}));
runtime.run(needy.with({ maxIterations: 3 }), '', { deps });
runtime.resume(stored, 'id', { deps });
loopLogic(stored, runtime, () => ({ deps }));
export const runAny = <Deps>(loop: Loop<object, Deps>, given: Deps) => runtime.run(loop, '', { deps: given });
// @ts-expect-error no options
runtime.run(stored, '');
// @ts-expect-error no deps
runtime.run(stored, '', { thread: 't' });
// @ts-expect-error no deps
runtime.resume(stored, 'id');
// @ts-expect-error no deps
runtime.respond(stored, 'id', 'wait', { approved: true });
// @ts-expect-error no deps
runtime.fork(stored, 'id', { turn: 1 });
// @ts-expect-error no deps
loopLogic(stored, runtime);
// @ts-expect-error none of what the loop needs
runtime.run(needy, '');
// @ts-expect-error none of what a copy of the loop needs
runtime.run(needy.with({ maxIterations: 3 }), '');
// @ts-expect-error none of what the equipped loop needs
runtime.run(withCapabilities(needy, {}), '');
// @ts-expect-error none of what the copy alone needs
runtime.run(defineLoop(base).with({ needs: ['db'] }), '');
// @ts-expect-error an optional key that the loop needs
runtime.run(optional.defineLoop({ ...base, needs: ['db'] }), '', { deps: {} });

// @ts-expect-error a misspelt var in a template
defineLoop({ name: 'a', vars, instruction: ({ vars }) => vars.tody });
