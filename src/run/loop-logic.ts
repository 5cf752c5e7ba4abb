import type { ActorLogic, AnyActorRef, Snapshot } from 'xstate';
import type { Phase } from '../../machines/loop/events.js';
import type { RunResult } from '../../machines/outcome.js';
import type { AnyLoop } from '../define/context.js';
import type { RunEvent } from '../define/events.js';
import { failureOf } from '../define/json/failure.js';
import { loopSpecOf } from '../define/loop.js';
import type { WaitResponse } from '../states/work/perform.js';
import type { RunOptions, RuntimeOptions } from './options.js';
import type { Run } from './run.js';
import { createRuntime, type Runtime } from './runtime.js';
import type { OpenWait } from './session/waits.js';

export type LoopLogicEvent =
  | { readonly type: 'cancel' }
  | { readonly type: 'steer'; readonly text: string }
  | { readonly type: 'respond'; readonly waitId: string; readonly response: WaitResponse };

/** The run's events, and a refused `respond`, which an event can't throw. */
export type LoopLogicEmitted =
  RunEvent | { readonly type: 'respond.refused'; readonly waitId: string; readonly message: string };

type Progress<Vars> = {
  readonly state: Phase;
  readonly vars: Vars;
  readonly iteration: number;
  readonly waits: readonly OpenWait[];
};

export type LoopLogicSnapshot<Vars, Output> = Snapshot<RunResult<Vars, Output>> & {
  readonly input: string;
  readonly context: Progress<Vars>;
};

export type LoopLogic<Vars, Output> = ActorLogic<
  LoopLogicSnapshot<Vars, Output>,
  LoopLogicEvent,
  string,
  AnyActorRef['system'],
  LoopLogicEmitted
>;

type Received<Vars, Output> =
  | LoopLogicEvent
  | { readonly type: 'xstate.stop' }
  | { readonly type: 'loop.progress'; readonly progress: Progress<Vars> }
  | { readonly type: 'loop.done'; readonly result: RunResult<Vars, Output> };

/** A loop as an actor for an app's own machine: its input is the text, and its output the result. */
export function loopLogic<Vars, Deps, Options, Output>(
  loop: AnyLoop<Vars, Deps, Options, Output>,
  runtimeOptions: RuntimeOptions | Runtime,
  runOptions?: RunOptions<NoInfer<Vars>, NoInfer<Deps>, NoInfer<Options>>,
): LoopLogic<Vars, Output> {
  const runtime = 'run' in runtimeOptions ? runtimeOptions : createRuntime(runtimeOptions);
  const runs = new WeakMap<AnyActorRef, Run<Vars, Output>>();
  const vars = { ...loopSpecOf(loop).vars, ...runOptions?.vars } as Vars;

  return {
    getInitialSnapshot: (_, input) => ({
      status: 'active',
      output: undefined,
      error: undefined,
      input,
      context: { state: 'start', vars, iteration: 0, waits: [] },
    }),
    getPersistedSnapshot: (snapshot) => snapshot,

    start({ input, status }, { self, emit }) {
      if (status !== 'active') return;
      const run = runtime.run(loop, input, runOptions);
      runs.set(self, run);
      // React's StrictMode stops an actor and starts it again, and the first run must then go unheard.
      const tell = (event: Received<Vars, Output>): void =>
        void (runs.get(self) === run && (self as AnyActorRef).send(event));
      let state: Phase = 'start';
      run.events$.subscribe((event) => {
        if (runs.get(self) !== run) return;
        if (event.type === 'state' && event.depth === 0) state = event.state;
        if (event.type === 'state' || event.type === 'wait' || event.type === 'wait.end') {
          const { vars, iteration } = run.actor.getSnapshot().context;
          tell({ type: 'loop.progress', progress: { state, vars: vars as Vars, iteration, waits: run.waits } });
        }
        emit(event);
      });
      void run.result.then((result) => tell({ type: 'loop.done', result }));
    },

    transition(snapshot, sent, { self, emit, defer }) {
      const event = sent as Received<Vars, Output>;
      const run = runs.get(self);
      if (snapshot.status !== 'active') return snapshot;
      switch (event.type) {
        case 'loop.progress':
          return { ...snapshot, context: event.progress };
        case 'loop.done': {
          const { result } = event;
          return { ...snapshot, status: 'done', output: result, context: { ...snapshot.context, vars: result.vars } };
        }
        case 'xstate.stop':
          // XState runs nothing when it stops an actor. A cancel lets `finalize` run.
          runs.delete(self);
          run?.cancel();
          return { ...snapshot, status: 'stopped' };
        case 'cancel':
          defer(() => run?.cancel());
          return snapshot;
        case 'steer':
          defer(() => run?.steer(event.text));
          return snapshot;
        case 'respond':
          try {
            run?.respond(event.waitId, event.response);
          } catch (thrown) {
            emit({ type: 'respond.refused', waitId: event.waitId, message: failureOf(thrown).message });
          }
          return snapshot;
        default:
          return snapshot;
      }
    },
  };
}
