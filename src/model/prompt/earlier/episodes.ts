// Gathers a thread's entries into episodes. An episode is a stretch of time in which one root run had the thread. Later
// entries change an earlier episode only if a provider has refused it.
import type { Note, Turn } from '../../../../machines/history.js';
import type { CallRecord, EntryOf, Previous, RunWait, ThreadEntry } from '../../../../machines/thread.js';
import { omitRefused } from './refused.js';

export type PastTurn = Pick<Turn, 'iteration' | 'thought' | 'echo' | 'preamble'> & {
  calls: CallRecord[];
  notes: Note[];
};

/** What one run of the tree did. */
export type Work = { readonly loop: string; readonly isRoot: boolean; query?: string; readonly turns: PastTurn[] };

/** A call that a run in the thread has made, with its loop and its results. */
export type Deed = CallRecord & { readonly loop: string; readonly notes: readonly Note[] };

export type Episode = {
  readonly runId: string;
  /** The position of the episode's message. It is missing if the episode goes on from a wait. */
  position?: number;
  message?: string;
  /** The names of the files that the model was told of. */
  files?: readonly string[];
  readonly steers: string[];
  /** If the message is an edit, these are the actions that had run for the messages that it withdrew. */
  withdrawn?: readonly Deed[];
  readonly works: Map<string, Work>;
  readonly waits: Map<string, RunWait>;
  ending?: Previous;
};

export function gatherEpisodes(all: readonly ThreadEntry[], isWithdrawn: (entry: ThreadEntry) => boolean): Episode[] {
  // An entry with no run only holds the nonce of a `history`.
  const entries = omitRefused(all).filter(({ runId }) => runId !== '');
  const begun = new Set(entries.flatMap((entry) => (entry.kind === 'turn' ? entry.runId : [])));
  const episodes: Episode[] = [];
  /** Episodes whose message was stored while another run had the thread. Each is placed where its own run began. */
  const queued = new Map<string, Episode>();
  let current: Episode | undefined;

  function episodeOf({ runId, kind }: ThreadEntry): Episode {
    if (current?.runId === runId) return current;
    const known = queued.get(runId);
    const episode = known ?? { runId, steers: [], works: new Map(), waits: new Map() };
    queued.set(runId, episode);
    if (!begun.has(runId)) {
      if (!known) episodes.push(episode);
    } else if (kind !== 'message' && kind !== 'withdrawal') {
      queued.delete(runId);
      episodes.push(episode);
      current = episode;
    }
    return episode;
  }

  const withdrawn = entries.filter(isWithdrawn);
  for (const entry of entries) {
    if (isWithdrawn(entry)) continue;
    const episode = episodeOf(entry);
    if (entry.kind === 'withdrawal') episode.withdrawn = findDeedsInEntries(listWithdrawnBy(entry, withdrawn));
    else add(episode, entry);
  }
  return episodes;
}

/**
 * Returns the entries that a withdrawal took back, with those that the same runs had withdrawn, as when an answer is
 * regenerated twice.
 */
function listWithdrawnBy(withdrawal: EntryOf<'withdrawal'>, withdrawn: readonly ThreadEntry[]): ThreadEntry[] {
  const runs = new Set(withdrawal.runs);
  for (const entry of withdrawn.toReversed())
    if (entry.kind === 'withdrawal' && runs.has(entry.runId)) for (const runId of entry.runs) runs.add(runId);
  return withdrawn.filter(({ runId }) => runs.has(runId));
}

function add(episode: Episode, entry: ThreadEntry): void {
  const files = listFileNames(entry);
  if (files.length > 0) episode.files = [...new Set([...(episode.files ?? []), ...files])];
  if (entry.kind === 'message' && entry.id === entry.runId)
    Object.assign(episode, { message: entry.text, position: entry.position });
  else if (entry.kind === 'message') episode.steers.push(entry.text);
  else if (entry.kind === 'turn') addTurn(episode.works, entry);
  else if (entry.kind === 'wait') episode.waits.set(entry.wait.waitId, entry.wait);
  else if (entry.kind === 'wait.end') episode.waits.delete(entry.waitId);
  else if (entry.kind === 'result' && entry.result.runId === entry.runId && entry.result.status !== 'waiting')
    episode.ending = entry.result;
}

/** The attachments that a run was told of, by their names as its `redact` left them. */
export function listFileNames(entry: ThreadEntry): string[] {
  if (entry.kind !== 'turn' || entry.iteration > 0) return [];
  return (entry.notes ?? []).flatMap((note) => {
    if (note.kind === 'attachment') return note.name;
    return note.kind === 'file' && note.file.attachment ? note.file.name : [];
  });
}

function addTurn(works: Map<string, Work>, entry: EntryOf<'turn'>): void {
  const { by, loop, iteration, query, thought, echo, preamble, calls = [], notes = [] } = entry;
  const work = works.get(by) ?? { loop, isRoot: by === entry.runId, turns: [] };
  works.set(by, work);
  work.query ??= query;
  const turn = work.turns.findLast((known) => known.iteration === iteration) ?? {
    iteration,
    thought: '',
    calls: [],
    notes: [],
  };
  if (!work.turns.includes(turn)) work.turns.push(turn);
  Object.assign(turn, thought && { thought }, echo && { echo }, preamble && { preamble });
  turn.notes.push(...notes);
  for (const call of calls) {
    const known = turn.calls.find(({ index }) => index === call.index);
    turn.calls = [...turn.calls.filter((other) => other !== known), { ...known, ...call }].sort(
      (a, b) => a.index - b.index,
    );
  }
}

/** Lists every call of these runs, with its results. */
export function listDeeds(works: Iterable<Work>): Deed[] {
  return [...works].flatMap(({ loop, turns }) =>
    turns.flatMap(({ calls, notes }) =>
      calls.map((call) => ({
        ...call,
        loop,
        notes: notes.filter((note) => 'call' in note && note.call === call.index),
      })),
    ),
  );
}

export function hasRun({ status }: CallRecord): boolean {
  return status === 'started' || status === 'done' || status === 'failed';
}

/** Strips a call of its params and results, which another loop may not see. */
export function stripToName({ args: _args, editedArgs: _edited, ...deed }: Deed): Deed {
  return { ...deed, notes: [] };
}

/** The calls among these entries whose handler ran. */
export function findDeedsInEntries(entries: readonly ThreadEntry[]): Deed[] {
  const works = new Map<string, Work>();
  for (const entry of entries) if (entry.kind === 'turn') addTurn(works, entry);
  return listDeeds(works.values()).filter(hasRun);
}
