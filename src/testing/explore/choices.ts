// What may happen next in a path.
import type { LoopContext } from '../../../machines/loop/context.js';
import { toActionEvent } from '../../define/flow/flow.js';
import { getGuardSpecs } from '../../define/guard.js';
import type { LoopSpec } from '../../define/loop.js';
import type { OpenWait } from '../../run/session/waits.js';
import type { WaitResponse } from '../../states/work/perform.js';
import type { Checkpoint } from '../../store/steps.js';
import { isSameJson } from '../../store/var-changes.js';
import { type CallMove, type Choice, countCalls } from './moves.js';
import type { EndedReply } from './observer.js';
import type { Setup } from './options.js';
import type { OpenRequest } from './puppet.js';
import type { Repertoire } from './repertoire.js';
import type { World } from './world.js';

/** The calls, messages and crash that a path hasn't used yet. */
export type Left = { readonly calls: number; readonly messages: readonly string[]; readonly mayCrash: boolean };

export function countLeft({ depth, messages, crashes = false }: Setup, path: readonly Choice[]): Left {
  return {
    calls: depth - countCalls(path),
    messages: messages.slice(path.filter(({ isMessage }) => isMessage).length),
    mayCrash: crashes && !path.some(({ move }) => 'crash' in move),
  };
}

export class Chooser {
  /** The actions that couldn't be played in full. A client tool joins them when it has no result to try. */
  readonly untried: Set<string>;
  readonly #setup: Setup;
  readonly #repertoire: Repertoire;

  constructor(setup: Setup, repertoire: Repertoire) {
    this.#setup = setup;
    this.#repertoire = repertoire;
    this.untried = new Set(repertoire.untried);
  }

  listNext(world: World, left: Left): Choice[] {
    const requests = [...world.model.open].sort((a, b) => (a.runId < b.runId ? -1 : Number(a.runId > b.runId)));
    // A thread's runs work one at a time, so while one is at work, nothing that is said to another takes effect.
    const roots = world.summaries.filter(({ status }) => status === (requests.length > 0 ? 'running' : 'waiting'));
    const waits = roots.flatMap((root) => root.waits ?? []);
    const [message] = left.messages;
    // As in a chat, a message that comes while a question is open answers it.
    const mayStartRun = requests.length === 0 && !waits.some(({ kind }) => kind === 'question');
    return [
      ...requests.flatMap((request) => this.#listReplies(world, request, left)),
      ...waits.flatMap((wait) =>
        this.#listResponses(wait, message).map((choice) => ({ ...choice, runId: wait.runId })),
      ),
      ...(message !== undefined && mayStartRun ? [{ move: { message }, isMessage: true }] : []),
    ];
  }

  listAddedCalls(runId: string, { asked, allowed }: EndedReply): Choice[] {
    const calls = this.#repertoire.calls.get(asked.run.loop) ?? [];
    return calls
      .filter(({ action }) => allowed.includes(action))
      .map((call) => ({ runId, move: { ...call, sameReply: true } }));
  }

  #listReplies(world: World, { runId, purpose }: OpenRequest, left: Left): Choice[] {
    if (purpose.kind === 'forge') {
      const replies = world.listForgeReplies(purpose.name, runId) ?? [];
      return [
        ...replies.map((reply) => ({ runId, move: { forge: purpose.name, reply } })),
        { runId, move: { forge: purpose.name } },
      ];
    }
    const { context } = world.observer.latest.get(runId) as Checkpoint;
    const isChild = context.run.parentId !== undefined;
    // A call that isn't on offer, or that the flow refuses, runs none of the loop's code, so it is skipped. A child's
    // calls are all tried, since a sibling may move their shared flow meanwhile.
    const calls = (left.calls > 0 ? this.#repertoire.calls.get(purpose.loop) : undefined) ?? [];
    const offered = calls.filter(
      (call) => isChild || (purpose.actions.includes(call.action) && this.#passesFlow(call, context)),
    );
    const { finalize, guards } = this.#repertoire.loops.get(purpose.loop) as LoopSpec;
    const failureMatters =
      left.messages.length > 0 ||
      finalize.length > 0 ||
      world.observer.live.length > 1 ||
      [...guards, ...getGuardSpecs(this.#setup.guards, 'explore')].some(({ at }) => at.includes('answer'));
    return [...offered, ...(failureMatters ? [{ givesUp: true } as const] : [])].map((move) => ({ runId, move }));
  }

  #passesFlow(call: CallMove, { run, flow: snapshot, vars }: LoopContext): boolean {
    const { flow } = this.#repertoire.loops.get(run.loop) as LoopSpec;
    if (!snapshot || !flow?.named.has(call.action)) return true;
    try {
      return flow.can(snapshot, toActionEvent(call.action, this.#repertoire.flowParams.get(call), vars));
    } catch {
      // The engine refuses a call on which a guard of the flow throws.
      return false;
    }
  }

  #listResponses(wait: OpenWait, message: string | undefined): Choice[] {
    const to = 'action' in wait ? wait.action : `the ${wait.kind}`;
    const toChoice = (response: WaitResponse): Choice => ({ move: { response, to }, response });
    const given = (this.#setup.responses?.(wait) ?? []).map(toChoice);
    if (wait.kind === 'approval') {
      const calls = (wait.editable && this.#repertoire.calls.get(wait.loop)) || [];
      const edits = calls.filter(
        ({ action, params }) => action === to && !isSameJson({ ...Object(wait.params), ...params }, wait.params),
      );
      return [
        { move: { approve: to }, response: { approved: true } },
        { move: { deny: to }, response: { approved: false } },
        ...edits.map(({ params }) => ({ move: { approve: to, edited: params }, response: { approved: true, params } })),
        ...given,
      ];
    }
    if (wait.kind === 'question') {
      const said =
        message === undefined ? [] : [{ move: { answer: message }, response: { text: message }, isMessage: true }];
      // An empty answer lets the run go on, and puts no words in the user's mouth.
      return [...said, { move: { answer: '' }, response: { text: '' } }, ...given];
    }
    if (wait.kind === 'job') return given.length > 0 ? given : [toChoice({ text: 'Done.' })];
    const needsResult = this.#repertoire.loops.get(wait.loop)?.actions.get(to)?.client?.result !== undefined;
    if (needsResult && given.length === 0) this.untried.add(to);
    return [
      ...(needsResult || given.length > 0 ? given : [toChoice({ result: null })]),
      toChoice({ error: 'It failed.' }),
    ];
  }
}
