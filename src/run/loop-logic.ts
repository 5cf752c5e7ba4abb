import type { ActorLogic, AnyActorRef, Snapshot } from 'xstate';
import type { FlowState } from '../../machines/flow.js';
import type { JsonObject } from '../../machines/json.js';
import type { RunResult } from '../../machines/outcome.js';
import { checkConfig, is } from '../define/checks.js';
import type { AnyLoop } from '../define/context.js';
import type { RunEvent } from '../define/events.js';
import { withoutUndefined } from '../define/json/copy.js';
import { toFailure } from '../define/json/failure.js';
import { getLoopSpec } from '../define/loop.js';
import type { FlowTypes } from '../define/typing/flow-types.js';
import { newRunId } from '../states/work/run-start.js';
import type { Order } from './command.js';
import { HostedRun, type HostedRunNews, type Progress } from './hosted-run.js';
import type { SavedRun } from './hosting.js';
import { type IfDepsRequired, type RunOptions, type RuntimeOptions, runRules, type WithDeps } from './options.js';
import { createRuntime, type Runtime } from './runtime.js';

/** The events that your machine may send to a `loopLogic` actor: `cancel`, `steer`, `respond`, and `send` for the flow. */
export type LoopLogicEvent = Order;

/**
 * The events that a `loopLogic` actor emits: the run's own, and one for each `respond`, `steer` or `send` that the
 * run has refused.
 */
export type LoopLogicEmitted =
  | RunEvent
  | { readonly type: 'respond.refused'; readonly waitId: string; readonly message: string }
  | { readonly type: 'steer.refused'; readonly text: string }
  | { readonly type: 'send.refused'; readonly message: string };

/**
 * The input of a `loopLogic` actor: the run's input as text, or an object that adds run options. These win over the
 * options that `loopLogic` was given, except that `vars`, `options` and `meta` are merged key by key.
 */
export type LoopLogicInput<Vars = object, Options = object> =
  | string
  | {
      /** The run's input. */
      readonly input: string;
      /** The run's id. Defaults to a random one. */
      readonly id?: string;
      /** The id of the conversation that the run is a message of. */
      readonly thread?: string;
      /** Replaces some of the vars that the loop starts with. */
      readonly vars?: Partial<Vars>;
      /** Gives values for the loop's `options` schema. */
      readonly options?: Partial<Options>;
      /** Your own notes on the run, which are stored with it. */
      readonly meta?: JsonObject;
    };

export type LoopLogicSnapshot<Vars, Output, Input = LoopLogicInput<Vars>, Flow = FlowState | undefined> = Snapshot<
  RunResult<Vars, Output, Flow>
> & {
  readonly input: Input;
  readonly context: Progress<Vars>;
  readonly run: SavedRun;
};

/**
 * The XState actor logic that `loopLogic` returns. Its snapshot's `context` has `state`, `vars`, `iteration` and
 * `waits`.
 */
export type LoopLogic<Vars, Output, Input = LoopLogicInput<Vars>, Flow = FlowState | undefined> = ActorLogic<
  LoopLogicSnapshot<Vars, Output, Input, Flow>,
  LoopLogicEvent,
  Input,
  AnyActorRef['system'],
  LoopLogicEmitted
>;

type ForInput<Input, Options> = Options | ((input: Input) => Options);

/**
 * Finds the live run of a snapshot. XState persists a snapshot without saying whose it is, so the key is the snapshot's
 * `run`, which stays the same object.
 */
const hostedRuns = new WeakMap<SavedRun, HostedRun>();

const { id, thread, vars, options, meta } = runRules;
const inputRules = { input: is.text, id, thread, vars, options, meta };

/**
 * Makes a loop an actor for your own XState machine. The actor's output is the run's result, and a failed run also
 * arrives in `onDone`, so check its `status`. The second argument is a runtime, or the options for one. The third is
 * the run's options, or a function that makes them from the actor's input. That function is called again when a
 * snapshot is restored, so give live things such as `deps` there.
 *
 * Leaving the state cancels the run. So does stopping the whole machine, unless you have ever taken a persisted
 * snapshot of it: the run is then left for a restored machine to go on with. If you might restore an old snapshot, or
 * the same one twice, give the runtime a `store`, so that no finished step is repeated.
 *
 * To save as the loop moves, take the persisted snapshot in the invocation's `onSnapshot`. Your machine's inspector
 * sees the loop's states, actions and children.
 *
 * @example
 * ```ts
 * import { type AnyLoop, loopLogic, type Runtime } from 'loopchart';
 * import { setup } from 'xstate';
 *
 * declare const runtime: Runtime;
 * declare const writer: AnyLoop;
 * const release = setup({ actors: { writer: loopLogic(writer, runtime) } }).createMachine({
 *   initial: 'drafting',
 *   states: { drafting: { invoke: { src: 'writer', input: 'We made search faster.', onDone: 'review' } }, review: {} },
 * });
 * ```
 */
export function loopLogic<
  Vars,
  Deps,
  Options,
  Output,
  Input extends LoopLogicInput<Vars, Options> = LoopLogicInput<Vars, Options>,
  Flow extends FlowTypes<unknown, unknown> = FlowTypes,
  Needs extends string = never,
>(
  loop: AnyLoop<Vars, Deps, Options, Output, Flow> & { readonly '~needs'?: Needs },
  runtimeOptions: RuntimeOptions | Runtime,
  ...rest: IfDepsRequired<
    Deps,
    Needs,
    [runOptions: ForInput<Input, NoInfer<WithDeps<RunOptions<Vars, Deps, Options>, Deps, Needs>>>],
    [runOptions?: ForInput<Input, NoInfer<RunOptions<Vars, Deps, Options>>>]
  >
): LoopLogic<Vars, Output, Input, Flow['state']> {
  const runOptions = rest[0] as ForInput<Input, RunOptions<Vars, Deps, Options>> | undefined;
  const runtime = 'run' in runtimeOptions ? runtimeOptions : createRuntime(runtimeOptions);
  const defaultVars = { ...getLoopSpec(loop as AnyLoop).vars, ...(typeof runOptions === 'object' && runOptions.vars) };

  function open(actorInput: Input): { runtime: Runtime; loop: AnyLoop; input: string; options: RunOptions } {
    const given = typeof actorInput === 'object' ? actorInput : { input: actorInput ?? '' };
    checkConfig(`The input of the loopLogic of "${loop.name}"`, given, inputRules, ['input']);
    const { input, ...fromInput } = withoutUndefined(given) as { input: string } & RunOptions;
    const base = (typeof runOptions === 'function' ? runOptions(actorInput) : runOptions) as RunOptions | undefined;
    const merged = (['vars', 'options', 'meta'] as const)
      .filter((key) => base?.[key] && fromInput[key])
      .map((key) => [key, { ...base?.[key], ...fromInput[key] }]);
    return { runtime, loop: loop as AnyLoop, input, options: { ...base, ...fromInput, ...Object.fromEntries(merged) } };
  }

  function withRun<Rest extends object>(rest: Rest, saved: SavedRun | undefined): Rest & { run: SavedRun } {
    // The steps stay out of the snapshot that inspectors and subscribers are given.
    const run = { id: saved?.id ?? newRunId(), hasBegun: saved?.hasBegun ?? false };
    hostedRuns.set(run, new HostedRun(saved ?? run, saved !== undefined));
    return { ...rest, run };
  }

  return {
    getInitialSnapshot(_, input) {
      const vars = { ...defaultVars, ...Object(input).vars } as Vars;
      const context = { state: 'start', vars, iteration: 0, waits: [] };
      return withRun({ status: 'active', output: undefined, error: undefined, input, context } as const, undefined);
    },

    getPersistedSnapshot(snapshot) {
      const hosted = hostedRuns.get(snapshot.run);
      if (!hosted || snapshot.status !== 'active') return snapshot;
      hosted.wasSaved = true;
      return { ...snapshot, run: hosted.saved };
    },

    restoreSnapshot(persisted) {
      const snapshot = persisted as LoopLogicSnapshot<Vars, Output, Input, Flow['state']>;
      return withRun(snapshot, snapshot.run);
    },

    start({ input, status, run }, { self, emit }) {
      if (status === 'active') hostedRuns.get(run)?.start(self, emit, () => open(input));
    },

    transition(snapshot, sent, { emit, defer }) {
      const event = sent as LoopLogicEvent | HostedRunNews | { readonly type: 'xstate.stop' };
      const hosted = hostedRuns.get(snapshot.run);
      const command: HostedRun['command'] = (give) => defer(() => hosted?.command(give));
      if (snapshot.status !== 'active') return snapshot;
      switch (event.type) {
        case 'loop.progress':
          return { ...snapshot, context: event.progress as Progress<Vars> };
        case 'loop.done': {
          const result = event.result as RunResult<Vars, Output, Flow['state']>;
          return { ...snapshot, status: 'done', output: result, context: { ...snapshot.context, vars: result.vars } };
        }
        case 'loop.error':
          return { ...snapshot, status: 'error', error: event.error };
        case 'xstate.stop':
          hosted?.stop();
          return { ...snapshot, status: 'stopped' };
        case 'cancel':
          command((run) => run.cancel());
          return snapshot;
        case 'steer':
          command((run) => run.steer(event.text) || emit({ type: 'steer.refused', text: event.text }));
          return snapshot;
        case 'respond':
          command(async (run) => {
            try {
              await run.respond(event.waitId, event.response);
            } catch (thrown) {
              emit({ type: 'respond.refused', waitId: event.waitId, message: toFailure(thrown).message });
            }
          });
          return snapshot;
        case 'send':
          command(async (run) => {
            try {
              if (!(await run.send(event.event))) throw new Error('The run is ending.');
            } catch (thrown) {
              emit({ type: 'send.refused', message: toFailure(thrown).message });
            }
          });
          return snapshot;
        default:
          return snapshot;
      }
    },
  };
}
