// The history is data that no protocol owns, so that any model of a fallback list can go on from it.
import type { FileRef } from './files.js';
import type { Json, JsonObject } from './json.js';
import type { RawReply, TailFacts } from './prompt.js';

export type TimelineEntry = { readonly name: string; readonly data: Json; readonly iteration: number };

export type Call = {
  readonly id: string;
  readonly action: string;
  readonly args: JsonObject;
  /** What an approver wrote in their place. The model's own stay, since a conversation only grows. */
  readonly editedArgs?: JsonObject;
  /** It runs beside a neighbour. */
  readonly parallel?: true;
};

/** An attachment that is no picture or PDF. It has `text` if the model is shown that, and `isCut` if only its start. */
export type AttachmentNote = {
  readonly kind: 'attachment';
  readonly name: string;
  readonly text?: string;
  readonly isCut?: true;
};

/** Something the model is told after a turn. `call` says which of the turn's calls it answers. */
export type Note =
  /** `shown` is what a thread's message shows in place of `value`. */
  | {
      readonly kind: 'feedback';
      readonly call: number;
      readonly value: Json;
      readonly shown?: Json;
      readonly denied?: true;
    }
  | { readonly kind: 'timeline'; readonly call: number; readonly name: string; readonly data: Json }
  | { readonly kind: 'file'; readonly call: number; readonly file: FileRef }
  | AttachmentNote
  | { readonly kind: 'loaded'; readonly actions: readonly string[] }
  | { readonly kind: 'steer'; readonly text: string }
  | { readonly kind: 'summary'; readonly text: string; readonly timeline: string };

export type Echo = { readonly model: string; readonly data: Json };

/** The text that ended one request. `deeds` counts the other runs' actions that had been told of, if it told of any. */
export type Tail = TailFacts & { readonly text: string; readonly deeds?: number };

export type Rejected = Pick<RawReply, 'text' | 'calls'> & {
  readonly tail?: Tail;
  readonly echo?: Echo;
  readonly problem: string;
};

/** What stood between the history and a reply. It is kept only once a run has signed reasoning, which is bound to it. */
export type Preamble = { readonly rejected?: readonly Rejected[]; readonly tail?: Tail };

export type Turn = {
  readonly iteration: number;
  readonly thought: string;
  readonly calls: readonly Call[];
  readonly notes: readonly Note[];
  readonly echo?: Echo;
  readonly preamble?: Preamble;
  /** Its large results are left out of the prompt. */
  readonly cleared?: true;
};

/** The first entry has no calls: it holds what the model is told before its first turn, and later the summary. */
export type History = readonly Turn[];

export const emptyTurn: Turn = { iteration: 0, thought: '', calls: [], notes: [] };

export function lastTurn(history: History): Turn {
  return history.at(-1) ?? emptyTurn;
}

export function changeLastTurn(history: History, change: Partial<Turn>): History {
  return [...history.slice(0, -1), { ...lastTurn(history), ...change }];
}

export function addNotes(history: History, notes: readonly Note[]): History {
  return notes.length === 0 ? history : changeLastTurn(history, { notes: [...lastTurn(history).notes, ...notes] });
}

/** The params that the call runs with. */
export function argsOf({ args, editedArgs }: Pick<Call, 'args' | 'editedArgs'>): JsonObject {
  return editedArgs ?? args;
}

export function changeCall(history: History, index: number, change: Partial<Call>): History {
  const calls = lastTurn(history).calls.map((call, at) => (at === index ? { ...call, ...change } : call));
  return changeLastTurn(history, { calls });
}

export function feedbackOf(turn: Turn, call?: number): Json[] {
  return turn.notes.flatMap((note) =>
    note.kind === 'feedback' && (call ?? note.call) === note.call ? [note.value] : [],
  );
}

/** Puts a summary in the place of the first `turns` turns. What the user said and what was loaded stay whole. */
export function summarize(history: History, turns: number, summary: Note): History {
  const [opening = emptyTurn, ...rest] = history;
  const lasting = rest
    .slice(0, turns)
    .flatMap((turn) => turn.notes.filter((note) => note.kind === 'steer' || note.kind === 'loaded'));
  const notes = [...opening.notes.filter((note) => note.kind !== 'summary'), ...lasting, summary];
  return [{ ...opening, notes }, ...rest.slice(turns).map(dropPreamble)];
}

/** Takes the large results of the first `turns` turns out of the prompt. */
export function clearResults(history: History, turns: number): History {
  return history.map((turn, index) =>
    index > 0 && index <= turns && !turn.cleared ? { ...dropPreamble(turn), cleared: true } : dropPreamble(turn),
  );
}

/** A rewrite of the history voids the reasoning that the preambles were kept for. */
function dropPreamble(turn: Turn): Turn {
  const { preamble, ...rest } = turn;
  return preamble ? rest : turn;
}
