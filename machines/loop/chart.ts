// The life of a loop. Each state invokes the stage of its name, and the event that comes back picks the next state.
import { resultOf, startingContext } from './context.js';
import { type Phase, STAGES } from './events.js';
import { loopSetup, work } from './setup.js';

const to = (state: Phase | 'guards') => ({ target: `#${state}`, actions: 'apply' }) as const;
const again = (state: Phase) => ({ ...to(state), reenter: true }) as const;
/** For the ways to more work that don't pass `guards`. */
const withinBudget = (state: Phase) => [{ guard: 'isOverBudget', ...to('limits') }, to(state)] as const;
const afterCall = { target: '#guards', actions: 'closeCall' } as const;

/** Wherever an op comes from (`init`, a handler, `join`, a person), it leads to the same place. */
const ops = {
  'op.Continue': [{ guard: 'isBeforeFirstTurn', ...to('guards') }, to('postIteration')],
  'op.Exit': [{ guard: 'isBeforeFirstTurn', ...to('finalize') }, to('postIteration')],
  'op.Fail': [{ guard: 'isBeforeFirstTurn', ...to('finalize') }, to('postIteration')],
  'op.Spawn': to('delegating'),
  'op.Wait': again('waiting'),
} as const;

const retryOrGiveUp = [
  { guard: 'mayRetry', ...to('retry') },
  { target: '#finalize', actions: ['apply', 'giveUp'] },
] as const;

/** Children end before their parent. */
const interrupt = [
  { guard: 'hasChildrenAtWork', target: '.stopping', actions: 'apply' },
  { target: '.finalize', actions: 'apply' },
] as const;

/** A stored run goes on in the state where it stopped. */
const restore = ([...STAGES.slice(1), 'completed', 'failed', 'cancelled'] as const).map(
  (phase) => ({ guard: { type: 'stoppedAt', params: phase }, target: `#${phase}` }) as const,
);

export const loopChart = loopSetup.createMachine({
  id: 'loop',
  context: ({ input }) => startingContext(input),
  output: ({ context }) => resultOf(context),
  initial: 'start',
  on: {
    cancel: interrupt,
    'budget.expired': interrupt,
    'stage.crashed': interrupt,
    steer: { actions: ['apply', 'passOnSteer'] },
  },
  states: {
    start: {
      id: 'start',
      invoke: work('start'),
      on: { 'run.started': to('init'), 'op.Fail': to('finalize'), 'run.restored': restore },
    },
    init: {
      id: 'init',
      invoke: work('init'),
      on: {
        'init.done': to('guards'),
        ...ops,
        'op.Continue': to('guards'),
        'op.Exit': to('finalize'),
        'op.Fail': to('finalize'),
      },
    },
    prompt: {
      id: 'prompt',
      invoke: work('prompt'),
      on: { 'prompt.ready': to('llm'), 'prompt.overflowed': to('compact'), 'prompt.failed': retryOrGiveUp },
    },
    compact: { id: 'compact', invoke: work('compact'), on: { 'history.compacted': withinBudget('prompt') } },
    llm: { id: 'llm', invoke: work('llm'), on: { 'llm.replied': to('verify'), 'llm.failed': retryOrGiveUp } },
    verify: {
      id: 'verify',
      invoke: work('verify'),
      on: {
        'action.*': [{ guard: 'needsApproval', ...to('approval') }, to('handle')],
        'reply.rejected': retryOrGiveUp,
        'call.rejected': afterCall,
      },
    },
    retry: {
      id: 'retry',
      invoke: work('retry'),
      on: { 'retry.due': withinBudget('prompt') },
    },
    approval: {
      id: 'approval',
      invoke: work('approval'),
      on: { 'approval.granted': to('handle'), 'approval.denied': afterCall },
    },
    handle: {
      id: 'handle',
      invoke: work('handle'),
      on: {
        ...ops,
        'op.Continue': to('postIteration'),
        'op.Exit': to('postIteration'),
        'op.Fail': to('postIteration'),
        'handler.failed': to('postIteration'),
      },
    },
    delegating: {
      id: 'delegating',
      invoke: work('delegating'),
      on: {
        'children.ready': { actions: 'spawnChildren' },
        'children.none': to('join'),
        'child.ended': [
          { guard: 'isLastChild', target: '#join', actions: ['apply', 'releaseChild'] },
          { ...again('delegating'), actions: ['apply', 'releaseChild'] },
        ],
      },
    },
    join: { id: 'join', invoke: work('join'), on: { ...ops, 'op.Spawn': withinBudget('delegating') } },
    waiting: { id: 'waiting', invoke: work('waiting'), on: ops },
    postIteration: {
      id: 'postIteration',
      invoke: work('postIteration'),
      on: { 'iteration.done': afterCall, 'op.Continue': afterCall, 'op.Exit': afterCall, 'op.Fail': afterCall },
    },
    guards: {
      id: 'guards',
      initial: 'choosing',
      states: {
        choosing: {
          always: [
            { guard: 'mustVerifyExit', target: 'verification' },
            { guard: 'hasOutcome', target: '#finalize' },
            { guard: 'hasMoreCalls', target: '#verify' },
            { guard: 'isAtLimit', target: 'limits' },
            { guard: 'looksLikeSpin', target: 'spin' },
            { guard: 'wantsReflection', target: 'reflection' },
            { guard: 'isVerificationDue', target: 'verification' },
            { guard: 'isPerceptionDue', target: 'perception' },
            { target: '#prompt', actions: 'beginTurn' },
          ],
        },
        limits: { id: 'limits', invoke: work('limits'), on: { 'limit.reached': to('finalize') } },
        spin: {
          id: 'spin',
          invoke: work('spin'),
          on: { 'spin.warned': to('guards'), 'spin.cleared': to('guards'), 'spin.confirmed': to('finalize') },
        },
        reflection: { id: 'reflection', invoke: work('reflection'), on: { 'reflection.done': to('guards') } },
        verification: { id: 'verification', invoke: work('verification'), on: { 'verification.done': to('guards') } },
        perception: { id: 'perception', invoke: work('perception'), on: { 'perception.done': to('guards') } },
      },
    },
    stopping: {
      id: 'stopping',
      invoke: work('stopping'),
      on: {
        'children.ready': { actions: 'spawnChildren' },
        'child.ended': { ...again('stopping'), actions: ['apply', 'releaseChild'] },
        'children.stopped': to('finalize'),
        cancel: again('stopping'),
        'budget.expired': {},
      },
    },
    finalize: {
      id: 'finalize',
      invoke: work('finalize'),
      on: {
        'finalize.done': [
          { guard: { type: 'endedAs', params: 'completed' }, ...to('completed') },
          { guard: { type: 'endedAs', params: 'cancelled' }, ...to('cancelled') },
          to('failed'),
        ],
        // From the stage that a cancel has just overtaken.
        'stage.crashed': {},
        cancel: { actions: 'hurry' },
        'budget.expired': {},
      },
    },
    completed: { id: 'completed', type: 'final', entry: 'end' },
    failed: { id: 'failed', type: 'final', entry: 'end' },
    cancelled: { id: 'cancelled', type: 'final', entry: 'end' },
  },
});
