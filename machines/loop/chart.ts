// The life of a loop, from top to bottom:
//
//   start → inputGuards → init → turn → answerGuards → finalize → closing
//   turn:    turnGuards → inputGuards → prompt → llm → verify → actionGuards → approval → gate → handle → postIteration
//   closing: summary → answerGuards → remember → deferred
//
// A state starts the stage of its name, and the event that comes back picks the next state.
import { buildRunResult, createContext, type GuardRef } from './context.js';
import { buildGuardGroup, DUE } from './guard-group.js';
import { hasGuardsAt } from './position.js';
import { buildChartKey, loopSetup, to, work } from './setup.js';
import {
  again,
  buildWays,
  first,
  goesOn,
  guardEndsRun,
  guardFailsRun,
  ifStale,
  ifUnadmitted,
  interrupt,
  joinBatch,
  retryOrGiveUp,
  skipIdleGuards,
  toPrompt,
  uninterrupted,
  withinBudget,
} from './ways.js';

function createChart(guards: readonly GuardRef[]) {
  const { ifGuarded, sideGroup, toReplyGuards, delegatesOrWaits, callIsHandled, callOrInitGoesOn, toHandler, restore } =
    buildWays(guards);

  return loopSetup.createMachine({
    id: 'loop',
    context: ({ input }) => createContext(input),
    output: ({ context }) => buildRunResult(context),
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
        ...work('start'),
        on: { 'run.started': to('inputGuards'), 'op.Fail': to('finalize'), 'run.restored': restore },
      },
      // For the message, and then for each attachment that the model would read.
      inputGuards: buildGuardGroup('input', guards, {
        passed: [
          ...ifGuarded('input', {
            guard: 'hasUncheckedAttachment',
            target: `#input:${DUE}`,
            reenter: true,
            actions: 'holdNextAttachment',
          }),
          hasGuardsAt({ guards }, 'input') ? { target: '#init', actions: 'deliverWords' } : { target: '#init' },
        ],
        on: guardEndsRun,
      }),
      init: {
        ...work('init'),
        on: { 'init.done': to('turn'), 'op.Continue': to('turn'), ...delegatesOrWaits, 'op.*': to('answerGuards') },
      },

      turn: {
        id: 'turn',
        initial: 'turnGuards',
        states: {
          turnGuards: buildGuardGroup('turn', guards, {
            bypass: [
              { guard: 'isAtLimit', target: '#limits' },
              { guard: 'hasNothingToReview', target: '#steerGuards' },
            ],
            passed: [{ target: '#steerGuards' }],
            on: guardEndsRun,
          }),
          // For each steer that has come since the last turn.
          inputGuards: buildGuardGroup('steer', guards, {
            bypass: ifGuarded('steer', { guard: 'hasNoUncheckedSteer', ...toPrompt }),
            passed: [hasGuardsAt({ guards }, 'steer') ? { target: '#steerGuards', actions: 'passSteer' } : toPrompt],
            on: guardEndsRun,
          }),
          prompt: {
            ...work('prompt'),
            on: { 'prompt.ready': to('llm'), 'prompt.overflowed': to('compact'), 'prompt.failed': retryOrGiveUp },
          },
          llm: {
            ...work('llm'),
            on: { 'llm.replied': to('verify'), 'llm.failed': retryOrGiveUp, 'prompt.outdated': to('steerGuards') },
          },
          verify: {
            ...work('verify'),
            on: {
              'action.*': [
                ...ifGuarded('remark', {
                  guard: 'makesRemark',
                  target: '#remarkGuards',
                  actions: ['apply', 'holdRemark'],
                }),
                { guard: 'isReadyToHandle', ...to('handle') },
                to('actionGuards'),
              ],
              'reply.rejected': retryOrGiveUp,
              'call.rejected': to('nextCall'),
            },
          },
          ...sideGroup('remark', {
            passed: [{ target: '#actionGuards', actions: 'deliverWords' }],
            on: { 'op.Continue': { target: '#actionGuards', actions: ['apply', 'deliverWords'] }, ...guardFailsRun },
          }),
          actionGuards: buildGuardGroup('action', guards, {
            passed: [
              { guard: 'needsApproval', target: '#approval', actions: 'openApproval' },
              joinBatch,
              ifStale,
              ifUnadmitted,
              { target: '#handle' },
            ],
            on: { 'op.Continue': to('nextCall'), ...guardEndsRun },
          }),
          approval: {
            ...work('approval'),
            tags: 'resting',
            on: {
              'approval.granted': [first('apply')(joinBatch), to('gate')],
              'approval.denied': [...toReplyGuards, to('nextCall')],
            },
          },
          // A call that has waited is checked again by its verifier, its guards and the flow.
          gate: {
            ...work('gate'),
            on: {
              'gate.passed': [
                ...ifGuarded('gate', { guard: 'isStale', ...to('gateGuards') }),
                { guard: 'needsAdmission', ...again('gate') },
                ...toHandler.map(first('apply')),
              ],
              'call.rejected': to('nextCall'),
            },
          },
          ...sideGroup('gate', {
            passed: [ifStale, ifUnadmitted, ...toHandler],
            on: { 'op.Continue': to('nextCall'), ...guardEndsRun },
          }),
          handle: { ...work('handle'), on: callIsHandled },
          postIteration: { ...work('postIteration'), on: { 'iteration.done': to('nextCall'), 'op.*': to('nextCall') } },
          // A reply may hold several calls.
          nextCall: {
            id: 'nextCall',
            always: [
              { guard: 'hasBacklog', target: '#applying' },
              { guard: 'hasOutcome', target: '#answerGuards' },
              { guard: 'hasStaleBatch', target: '#gate', actions: 'takeStale' },
              { guard: 'isBatchDone', target: '#applying', actions: 'closeBatch' },
              { guard: 'isBatchComplete', target: '#parallel' },
              { guard: 'hasMoreCalls', target: '#verify' },
              ...skipIdleGuards(guards),
              { target: '#turnGuards' },
            ],
          },

          // The remaining states of a turn are entered only when they are needed.
          retry: { ...work('retry'), on: { 'retry.due': withinBudget('prompt') } },
          compact: { ...work('compact'), on: { 'history.compacted': withinBudget('prompt') } },
          parallel: {
            ...work('parallel'),
            on: {
              'calls.ready': { actions: 'spawnCalls' },
              'call.ended': [
                { guard: 'isLastCall', target: '#applying', actions: ['releaseCalls', 'apply'] },
                { guard: 'isLastAtWork', target: '#nextCall', actions: ['releaseCalls', 'apply'] },
                { ...again('parallel'), actions: ['releaseCalls', 'apply'] },
              ],
            },
          },
          applying: { ...work('applying'), on: callIsHandled },
          delegating: {
            ...work('delegating'),
            tags: 'resting',
            on: {
              'children.ready': { actions: 'spawnChildren' },
              'children.none': to('join'),
              'child.ended': [{ guard: 'isLastChild', ...to('join') }, again('delegating')],
            },
          },
          join: { ...work('join'), on: { ...callOrInitGoesOn, 'op.Spawn': withinBudget('delegating') } },
          ...sideGroup('question', {
            passed: [{ target: '#waiting', actions: 'deliverWords' }],
            on: {
              'op.Continue': [
                { guard: 'isQuestionOfJob', target: '#waiting', actions: ['apply', 'deliverWords'] },
                ...goesOn,
              ],
              ...guardFailsRun,
            },
          }),
          waiting: {
            ...work('waiting'),
            tags: 'resting',
            on: { ...callOrInitGoesOn, 'op.Continue': [...toReplyGuards, ...goesOn] },
          },
          // After a denial the call is already closed, so the run goes straight to the next call.
          ...sideGroup('reply', {
            passed: (
              [
                { guard: 'isBeforeFirstTurn', target: '#turn' },
                { guard: 'isCallOpen', target: '#postIteration' },
                { target: '#nextCall' },
              ] as const
            ).map(first('deliverWords')),
            on: guardEndsRun,
          }),
          steered: { ...work('steered'), on: { 'answer.withdrawn': to('turnGuards') } },
          limits: { ...work('limits'), on: { 'limit.reached': to('finalize') } },
        },
      },

      answerGuards: buildGuardGroup('answer', guards, {
        first: [{ guard: 'owesTurn', target: '#steered' }],
        passed: [{ target: '#finalize' }],
        on: { 'op.Continue': { guard: 'maySendBack', ...to('turn') }, 'guard.crashed': to('finalize') },
      }),
      // The answer of a guard that ends the run passes the answer guards too, but they can't send it back to the model.
      endedByGuard: buildGuardGroup('endedByGuard', guards, {
        passed: [{ target: '#finalize' }],
        on: { 'guard.crashed': to('finalize') },
      }),
      stopping: {
        ...work('stopping'),
        // This runs on entry, without waiting for the store, so that no handler at any depth starts after a cancel.
        entry: ['cancelChildren', ...work('stopping').entry],
        on: {
          'children.ready': { actions: 'spawnChildren' },
          'child.ended': again('stopping'),
          'children.stopped': to('finalize'),
          cancel: again('stopping'),
          'budget.expired': {},
        },
      },
      finalize: {
        ...work('finalize'),
        on: {
          'finalize.done': [
            { guard: 'needsSummary', ...to('summary') },
            { guard: 'hasNewAnswer', ...to('closingGuards') },
            to('keeping'),
          ],
          ...uninterrupted,
        },
      },

      closing: {
        id: 'closing',
        initial: 'summary',
        on: uninterrupted,
        states: {
          summary: { ...work('summary'), on: { 'summary.done': to('closingGuards') } },
          // `finalize` and the summary may have given an answer of their own.
          answerGuards: buildGuardGroup('closing', guards, {
            passed: [{ target: '#keeping' }],
            on: { 'guard.crashed': to('keeping') },
          }),
          keeping: {
            id: 'keeping',
            always: [
              { guard: 'isRemembered', target: '#remember' },
              { guard: 'hasDeferred', target: '#deferred' },
              { target: '#ending' },
            ],
          },
          remember: {
            ...work('remember'),
            on: { 'remember.done': [{ guard: 'hasDeferred', ...to('deferred') }, to('ending')] },
          },
          deferred: { ...work('deferred'), on: { 'deferred.done': to('ending') } },
          ending: {
            id: 'ending',
            always: [
              { guard: { type: 'endedAs', params: 'completed' }, target: '#completed' },
              { guard: { type: 'endedAs', params: 'cancelled' }, target: '#cancelled' },
              { target: '#failed' },
            ],
          },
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

/**
 * Returns the chart for a loop with these guards. It takes them as JSON, since a workflow or a viewer has no
 * definitions.
 */
export function getChart(guards: readonly GuardRef[]): LoopChart {
  const key = buildChartKey(guards);
  const chart = charts.get(key) ?? createChart(guards);
  charts.set(key, chart);
  return chart;
}
