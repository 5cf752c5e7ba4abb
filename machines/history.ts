// A run's history is kept as data that is the same under every protocol, so that any model of a fallback order can go
// on from it.
import type { FileRef } from './files.js';
import type { Json, JsonObject } from './json.js';
import type { RawReply, TailFacts } from './prompt.js';

/** One entry of a run's lasting record, which an op added with `timeline`. */
export type TimelineEntry = {
  /** The key under which the op gave the entry. */
  readonly name: string;
  /** The value under that key, as JSON. */
  readonly data: Json;
  /** The turn in which it was added, or 0 if that was before the first. */
  readonly iteration: number;
};

export type Call = {
  readonly id: string;
  readonly action: string;
  readonly args: JsonObject;
  /**
   * The params that an approver wrote instead. `args` stays as it was, since earlier messages of a prompt must not
   * change.
   */
  readonly editedArgs?: JsonObject;
  /** Set if the call runs at the same time as a call next to it. */
  readonly parallel?: true;
};

/**
 * An attachment other than a picture or a PDF. It has `text` if the model is shown its content, and `isCut` if that is
 * only the start.
 */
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

/**
 * The text that ended one request, and was meant for that turn alone. `deeds` is set if it listed other runs' actions,
 * and counts how many the model had then been told of.
 */
export type Tail = TailFacts & { readonly text: string; readonly deeds?: number };

export type Rejected = Pick<RawReply, 'text' | 'calls'> & {
  readonly tail?: Tail;
  readonly echo?: Echo;
  readonly problem: string;
};

/**
 * The rejected replies and the tail that stood between the history and a reply. They are kept only once a run has
 * signed reasoning, which is valid only after exactly the text that preceded it.
 */
export type Preamble = { readonly rejected?: readonly Rejected[]; readonly tail?: Tail };

export type Turn = {
  readonly iteration: number;
  readonly thought: string;
  readonly calls: readonly Call[];
  readonly notes: readonly Note[];
  readonly echo?: Echo;
  readonly preamble?: Preamble;
  /** Set if the turn's large results are left out of the prompt. */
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

export function listFeedback(turn: Turn, call?: number): Json[] {
  return turn.notes.flatMap((note) =>
    note.kind === 'feedback' && (call ?? note.call) === note.call ? [note.value] : [],
  );
}

/** Replaces the first `turns` turns with a summary. Their steers and their notes of loaded actions are kept. */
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

/** Removes a turn's preamble. Once the history is rewritten, the signed reasoning that needed it is invalid anyway. */
function dropPreamble(turn: Turn): Turn {
  const { preamble, ...rest } = turn;
  return preamble ? rest : turn;
}
