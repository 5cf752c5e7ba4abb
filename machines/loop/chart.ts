// The life of a loop. Each state invokes the stage of its name, and the event that comes back picks the next state.
import { type GuardRef, resultOf, startingContext } from './context.js';
import { type Phase, STAGES } from './events.js';
import { chartKeyOf, loopSetup, work } from './setup.js';

const to = (state: Phase) => ({ target: `#${state}`, actions: 'apply' }) as const;
const again = (state: Phase) => ({ ...to(state), reenter: true }) as const;
/** For the ways to more work that don't pass `guards`. */
const withinBudget = (state: Phase) => [{ guard: 'isOverBudget', ...to('limits') }, to(state)] as const;

/** Wherever an op comes from (`init`, a handler, `join`, a person), it leads to the same place. */
const ops = (...next: ({ readonly guard?: 'isBeforeFirstTurn' } & ReturnType<typeof to>)[]) =>
  ({
    'op.Continue': next,
    'op.Exit': next,
    'op.Fail': next,
    'op.Spawn': to('delegating'),
    'op.Wait': again('waiting'),
  }) as const;
const laterOps = ops({ guard: 'isBeforeFirstTurn', ...to('guards') }, to('postIteration'));
const handled = { ...ops(to('postIteration')), 'handler.failed': to('postIteration') } as const;

const retryOrGiveUp = [
  { guard: 'mayRetry', ...to('retry') },
  { target: '#finalize', actions: ['apply', 'giveUp'] },
] as const;

/** Children end before their parent. */
const interrupt = [
  { guard: 'hasChildrenAtWork', target: '.stopping', actions: 'apply' },
  { target: '.finalize', actions: ['releaseCalls', 'apply'] },
] as const;

/** From `finalize` on, nothing interrupts. A crash can only come from the stage that a cancel has just overtaken. */
const uninterrupted = { cancel: { actions: 'shortenDeadline' }, 'budget.expired': {}, 'stage.crashed': {} } as const;

const ends = [
  { guard: { type: 'endedAs', params: 'completed' }, target: '#completed' },
  { guard: { type: 'endedAs', params: 'cancelled' }, target: '#cancelled' },
  { target: '#failed' },
] as const;
const deferredOrEnd = [{ guard: 'hasDeferred', target: '#deferred' }, ...ends] as const;
const applied = <Transition extends object>(transitions: readonly Transition[]) =>
  transitions.map((transition) => ({ ...transition, actions: 'apply' }) as const);

/** A state for each guard, which goes back to `parent` with its verdict. */
function guardStates(guards: readonly GuardRef[], parent: 'guards' | 'closing') {
  const on = { 'guard.*': to(parent), 'op.*': to(parent) };
  const state = (name: string) => ({ id: `${parent}:${name}`, invoke: work('guard', name), on });
  return Object.fromEntries(guards.map(({ name }) => [name, state(name)]));
}

const dueGuards = (guards: readonly GuardRef[]) =>
  guards.map(({ name }) => ({ guard: { type: 'isDue', params: name }, target: name }) as const);

function createChart(guards: readonly GuardRef[]) {
  const hasInputGuards = guards.some(({ at }) => at.includes('input'));
  // `finalize` and the summary may give an answer too, and the way on from there must not lead back to them.
  const answerGuards = guards.filter(({ at }) => at.includes('answer'));

  /** A stored run goes on in the state where it stopped. */
  const stoppedAt = (phase: Phase, id = phase, type: 'stoppedAt' | 'stoppedClosingAt' = 'stoppedAt') =>
    ({ guard: { type, params: phase }, target: `#${id}` }) as const;
  const restore = [
    ...[...STAGES.slice(1), 'completed', 'failed', 'cancelled'].map((phase) => stoppedAt(phase)),
    ...answerGuards.map(({ name }) => stoppedAt(name, `closing:${name}`, 'stoppedClosingAt')),
    ...guards.map(({ name }) => stoppedAt(name, `guards:${name}`)),
  ];

  return loopSetup.createMachine({
    id: 'loop',
    context: ({ input }) => startingContext(input),
    output: ({ context }) => resultOf(context),
    initial: 'start',
    on: {
      cancel: interrupt,
      'budget.expired': interrupt,
      'stage.crashed': interrupt,
      steer: { actions: ['apply', 'noteSteer', 'steerChildren'] },
      'xstate.done.actor.*': { actions: 'collectChild' },
    },
    states: {
      start: {
        id: 'start',
        invoke: work('start'),
        on: {
          'run.started': to(hasInputGuards ? 'guards' : 'init'),
          'op.Fail': to('finalize'),
          'run.restored': restore,
        },
      },
      init: { id: 'init', invoke: work('init'), on: { 'init.done': to('guards'), ...ops(to('guards')) } },
      prompt: {
        id: 'prompt',
        invoke: work('prompt'),
        on: {
          'prompt.ready': to('llm'),
          'prompt.overflowed': to('compact'),
          'prompt.failed': retryOrGiveUp,
        },
      },
      compact: { id: 'compact', invoke: work('compact'), on: { 'history.compacted': withinBudget('prompt') } },
      llm: { id: 'llm', invoke: work('llm'), on: { 'llm.replied': to('verify'), 'llm.failed': retryOrGiveUp } },
      verify: {
        id: 'verify',
        invoke: work('verify'),
        on: {
          'action.*': [{ guard: 'isReadyToHandle', ...to('handle') }, to('guards')],
          'reply.rejected': retryOrGiveUp,
          'call.rejected': to('guards'),
        },
      },
      retry: { id: 'retry', invoke: work('retry'), on: { 'retry.due': withinBudget('prompt') } },
      approval: {
        id: 'approval',
        tags: 'resting',
        invoke: work('approval'),
        on: { 'approval.granted': to('guards'), 'approval.denied': to('guards') },
      },
      handle: { id: 'handle', invoke: work('handle'), on: handled },
      parallel: {
        id: 'parallel',
        invoke: work('parallel'),
        on: {
          'calls.ready': { actions: 'spawnCalls' },
          'call.ended': [
            { guard: 'isLastCall', target: '#applying', actions: ['releaseCalls', 'apply'] },
            { ...again('parallel'), actions: ['releaseCalls', 'apply'] },
          ],
        },
      },
      applying: { id: 'applying', invoke: work('applying'), on: handled },
      delegating: {
        id: 'delegating',
        tags: 'resting',
        invoke: work('delegating'),
        on: {
          'children.ready': { actions: 'spawnChildren' },
          'children.none': to('join'),
          'child.ended': [{ guard: 'isLastChild', ...to('join') }, again('delegating')],
        },
      },
      join: { id: 'join', invoke: work('join'), on: { ...laterOps, 'op.Spawn': withinBudget('delegating') } },
      waiting: { id: 'waiting', tags: 'resting', invoke: work('waiting'), on: laterOps },
      postIteration: {
        id: 'postIteration',
        invoke: work('postIteration'),
        on: { 'iteration.done': to('guards'), 'op.*': to('guards') },
      },
      steered: { id: 'steered', invoke: work('steered'), on: { 'answer.withdrawn': to('guards') } },
      guards: {
        id: 'guards',
        initial: 'choosing',
        states: {
          choosing: {
            always: [
              { guard: 'hasResultToApply', target: '#applying' },
              { guard: 'owesTurn', target: '#steered' },
              ...dueGuards(guards),
              { guard: 'hasOutcome', target: '#finalize' },
              ...(hasInputGuards ? ([{ guard: 'isBeforeInit', target: '#init' }] as const) : []),
              { guard: 'needsApproval', target: '#approval' },
              { guard: 'joinsBatch', actions: 'addToBatch' },
              { guard: 'hasAction', target: '#handle' },
              { guard: 'isBatchComplete', target: '#parallel' },
              { guard: 'hasMoreCalls', target: '#verify' },
              { guard: 'isAtLimit', target: 'limits' },
              { target: '#prompt', actions: 'beginTurn' },
            ],
          },
          limits: { id: 'limits', invoke: work('limits'), on: { 'limit.reached': to('finalize') } },
          ...guardStates(guards, 'guards'),
        },
      },
      stopping: {
        id: 'stopping',
        // Without waiting for the store, so that no handler at any depth starts after a cancel.
        entry: 'cancelChildren',
        invoke: work('stopping'),
        on: {
          'children.ready': { actions: 'spawnChildren' },
          'child.ended': again('stopping'),
          'children.stopped': to('finalize'),
          cancel: again('stopping'),
          'budget.expired': {},
        },
      },
      finalize: {
        id: 'finalize',
        invoke: work('finalize'),
        on: { 'finalize.done': [{ guard: 'needsSummary', ...to('summary') }, to('closing')], ...uninterrupted },
      },
      closing: {
        id: 'closing',
        initial: 'choosing',
        on: uninterrupted,
        states: {
          choosing: {
            always: [...dueGuards(answerGuards), { guard: 'isRemembered', target: 'remember' }, ...deferredOrEnd],
          },
          summary: { id: 'summary', invoke: work('summary'), on: { 'summary.done': to('closing') } },
          ...guardStates(answerGuards, 'closing'),
          remember: { id: 'remember', invoke: work('remember'), on: { 'remember.done': applied(deferredOrEnd) } },
          deferred: { id: 'deferred', invoke: work('deferred'), on: { 'deferred.done': applied(ends) } },
        },
      },
      completed: { id: 'completed', type: 'final', entry: 'end' },
      failed: { id: 'failed', type: 'final', entry: 'end' },
      cancelled: { id: 'cancelled', type: 'final', entry: 'end' },
    },
  });
}

export type LoopChart = ReturnType<typeof createChart>;

const charts = new Map<string, LoopChart>();

/** The chart of a loop with these guards. They are JSON, since a workflow or a viewer has no definitions. */
export function chartFor(guards: readonly GuardRef[]): LoopChart {
  const key = chartKeyOf(guards);
  const chart = charts.get(key) ?? createChart(guards);
  charts.set(key, chart);
  return chart;
}
