// What a run is given of its thread: the latest summary that still holds, and the entries since.

import type { Carried, EntryOf, Exchange, Span, ThreadEntry } from '../../../machines/thread.js';
import { describeAnswer } from '../../model/prompt/earlier/account.js';
import { gatherEpisodes } from '../../model/prompt/earlier/episodes.js';
import { omitRefused } from '../../model/prompt/earlier/refused.js';
import type { Conversation } from '../../model/prompt/earlier/within-room.js';
import type { Store } from '../store.js';
import { groupByRun, isEnding } from './messages.js';
import { advanceState, nothingCarried } from './state.js';
import { omitUnchecked } from './unchecked.js';
import { createWithdrawalTest } from './withdrawal.js';

const NOT_IN_VIEW: readonly ThreadEntry['kind'][] = ['summary', 'secrets', 'title', 'flow'];

/** The part of a store that holds conversations. */
export type ThreadStore = Pick<Store, 'readThread' | 'addToThread' | 'listThreads' | 'removeThread' | 'readBlob'>;

export interface RunThreadView extends Carried, Conversation {
  /** The entries after the summary, without the run's own and without the messages that queue behind it. */
  readonly entries: readonly ThreadEntry[];
  readonly isWithdrawn: (entry: ThreadEntry) => boolean;
  /** The position of the run's own message. */
  readonly position: number;
  readonly isRunWithdrawn: boolean;
  readonly exchanges: readonly Exchange[];
  /**
   * Returns the nonce of the thread's earlier prompts. A run reuses it, so that its own prompts begin with the same
   * bytes.
   */
  nonceOf(loop: string): string | undefined;
}

/** Reads the entries that the latest valid summary doesn't cover, so that the cost doesn't grow with the thread. */
export async function readRecent(store: ThreadStore, id: string): Promise<{ span: Span; entries: ThreadEntry[] }> {
  let before: number | undefined;
  for (;;) {
    const [found] = await store.readThread(id, { kind: 'summary', to: before, latestFirst: true, limit: 1 });
    const summary = found as EntryOf<'summary'> | undefined;
    const from = summary?.upTo ?? 0;
    const entries = await store.readThread(id, { from });
    if (!summary || holds(summary, entries))
      return { span: { from, to: (entries.at(-1)?.position ?? from - 1) + 1 }, entries };
    before = summary.position;
  }
}

/** Whether a summary is still valid. It isn't once a message that it covers has been withdrawn. */
function holds({ position, upTo }: EntryOf<'summary'>, entries: readonly ThreadEntry[]): boolean {
  return !entries.some((entry) => entry.kind === 'withdrawal' && entry.position > position && entry.from < upTo);
}

export function buildThreadView(all: readonly ThreadEntry[], runId?: string): RunThreadView {
  const summary = all.findLast((entry): entry is EntryOf<'summary'> => entry.kind === 'summary' && holds(entry, all));
  const message = all.find((entry): entry is EntryOf<'message'> => entry.runId === runId && entry.kind === 'message');
  const own = message?.position ?? (all.at(-1)?.position ?? -1) + 1;
  const begun = new Set(all.flatMap((entry) => (entry.kind === 'turn' || entry.kind === 'result' ? entry.runId : [])));
  const entries = omitUnchecked(all).filter((entry) => {
    if (entry.position < (summary?.upTo ?? 0) || NOT_IN_VIEW.includes(entry.kind)) return false;
    if (entry.runId === runId) return entry.kind === 'withdrawal';
    return entry.position < own || begun.has(entry.runId) || entry.kind !== 'message';
  });
  const isWithdrawn = createWithdrawalTest(all);
  const standing = entries.filter((entry) => !isWithdrawn(entry));
  const state = advanceState(summary ?? nothingCarried, standing);
  const openings = entries.filter((entry): entry is EntryOf<'turn'> => entry.kind === 'turn' && Boolean(entry.nonce));
  return {
    ...state,
    // The run's own message has files if it replaces a message that had some, or was given them before a crash.
    attachments: message?.attachments ?? state.attachments,
    ...buildModelView(summary, entries, isWithdrawn),
    isWithdrawn,
    position: own,
    isRunWithdrawn: message !== undefined && isWithdrawn(message),
    nonceOf: (loop) => (openings.findLast((entry) => entry.loop === loop) ?? openings.at(-1))?.nonce,
  };
}

/** The parts of a view that a model is shown. */
export function buildModelView(
  summary: RunThreadView['summary'],
  entries: readonly ThreadEntry[],
  isWithdrawn: RunThreadView['isWithdrawn'],
): Pick<RunThreadView, 'summary' | 'entries' | 'episodes' | 'exchanges'> {
  const exchanges = listExchanges(omitRefused(entries.filter((entry) => !isWithdrawn(entry))));
  return { summary, entries, episodes: gatherEpisodes(entries, isWithdrawn), exchanges };
}

function listExchanges(entries: readonly ThreadEntry[]): Exchange[] {
  return [...groupByRun(entries).values()].flatMap((own) => {
    const said = own.flatMap((entry) => (entry.kind === 'message' ? entry.text : []));
    return said.length === 0 ? [] : { input: said.join('\n'), answer: describeAnswer(own.find(isEnding)?.result) };
  });
}
