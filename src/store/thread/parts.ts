// An assistant's message is its parts. They are folded from the entries that its run has added to the thread.
import type { Json } from '../../../machines/json.js';
import { keyOfSource, type Source } from '../../../machines/outcome.js';
import type { CallRecord, CallStatus, EntryOf, ThreadEntry } from '../../../machines/thread.js';
import { withoutUndefined } from '../../define/json/copy.js';
import { ASK_ACTION } from '../../define/reserved-names.js';

/** A call of an action, by the message's run or by one of its children. */
export type ActionPart = {
  readonly type: 'action';
  /** No other part of the thread has it. */
  readonly id: string;
  readonly name: string;
  readonly loop: string;
  /** `waiting` is for an approval or for the page. `denied` and `skipped` mean that it never ran. */
  readonly status: CallStatus;
  /** What it runs with, which an approver may have written. Where guards check answers, they come when the call ends. */
  readonly params?: Json;
  /** What the model was told of it, uncut, or else its op's `shown`. */
  readonly result?: Json;
  /** Set if it has needed an approval. `id` is the wait's, and `params` are those that the approver saw or wrote. */
  readonly approval?: {
    readonly id: string;
    readonly params: Json;
    readonly editable?: true;
    readonly approved?: boolean;
    readonly reason?: string;
  };
  /** Set once a client tool has been called. `id` is the wait's. */
  readonly client?: { readonly id: string };
};

/** One thing that a message shows. */
export type MessagePart =
  /** The answer, what the model said before a call, or what had streamed before a Stop. */
  | { readonly type: 'text'; readonly text: string }
  | ActionPart
  /** `id` is the wait's. */
  | { readonly type: 'question'; readonly id: string; readonly text: string; readonly answer?: string }
  | { readonly type: 'reasoning'; readonly text: string }
  | ({ readonly type: 'source' } & Source);

/** A part under a key that it keeps while it changes. `isAnswer` marks the text that the run ended with. */
export type KeyedPart = { readonly key: string; readonly part: MessagePart; readonly isAnswer?: true };

/** These are shown as a question, or not at all. */
const UNSHOWN_ACTIONS: readonly string[] = [ASK_ACTION, 'finish'];

export function turnKey(runId: string, iteration: number, slot: 'text' | 'reasoning' | number): string {
  return `${runId}:${iteration}:${slot}`;
}

/** Folds one run's entries into the parts of its message. A part that changes keeps its place, and a new one comes last. */
export class StoredParts {
  readonly #parts = new Map<string, KeyedPart>();
  /** Reasoning and sources that wait for the text which was streaming when they came. */
  readonly #following: KeyedPart[] = [];
  /** By run: the call that a wait of that run would be for. */
  readonly #atWork = new Map<string, string>();
  /** By wait: the key of its part. */
  readonly #waits = new Map<string, string>();
  #changed: KeyedPart[] = [];

  get all(): KeyedPart[] {
    return [...this.#parts.values()];
  }

  has(key: string): boolean {
    return this.#parts.has(key) || this.#following.some((keyed) => keyed.key === key);
  }

  /** Gives the parts that the entry has added or changed. */
  add(entry: ThreadEntry): KeyedPart[] {
    this.#changed = [];
    if (entry.kind === 'turn') this.#addTurn(entry);
    else if (entry.kind === 'wait') this.#addWait(entry);
    else if (entry.kind === 'wait.end') this.#endWait(entry);
    else if (entry.kind === 'result' && entry.result.runId === entry.runId && entry.result.status !== 'waiting')
      this.#end(entry);
    return this.#changed;
  }

  #addTurn(entry: EntryOf<'turn'>): void {
    const { by, iteration, thought = '', thoughtAs, sources = [], calls = [], notes = [] } = entry;
    const reasoning = [entry.reasoning, thoughtAs?.type === 'reasoning' && thought].filter(Boolean).join('\n');
    const added: KeyedPart[] = sources.map((source) => ({
      key: `source:${keyOfSource(source)}`,
      part: { type: 'source', ...source },
    }));
    if (reasoning)
      added.unshift({ key: turnKey(by, iteration, 'reasoning'), part: { type: 'reasoning', text: reasoning } });
    const fresh = added.filter(({ key }) => !this.has(key));
    if (entry.followsText) this.#following.push(...fresh);
    else for (const keyed of fresh) this.#set(keyed);

    const remark = thoughtAs?.type === 'text' && (thoughtAs.text ?? thought);
    if (remark) this.#set({ key: turnKey(by, iteration, 'text'), part: { type: 'text', text: remark } });
    for (const call of calls) this.#addCall(entry, call);
    for (const note of notes) {
      if (note.kind !== 'feedback') continue;
      // Later feedback on a call is a hook's, and what came before its end told only of a wait or of children.
      this.#changeAction(
        turnKey(by, iteration, note.call),
        ({ status, result = note.shown === undefined ? note.value : note.shown }) =>
          status === 'started' || status === 'waiting' ? {} : { result },
      );
    }
  }

  #addCall(
    { by, iteration, loop }: EntryOf<'turn'>,
    { index, action: name, status, answers, args, editedArgs }: CallRecord,
  ): void {
    const id = turnKey(by, iteration, index);
    if (status === 'started' || status === 'waiting') this.#atWork.set(by, id);
    else if (this.#atWork.get(by) === id) this.#atWork.delete(by);
    if (this.#parts.has(id)) {
      this.#changeAction(id, ({ params = args }) => ({ status, params: editedArgs ?? params }));
    } else if (status === 'waiting' || !(answers || UNSHOWN_ACTIONS.includes(name))) {
      this.#flush();
      this.#set({
        key: id,
        part: withoutUndefined({ type: 'action', id, name, loop, status, params: editedArgs ?? args }),
      });
    }
  }

  #addWait({ wait }: EntryOf<'wait'>): void {
    const { waitId: id, runId, loop } = wait;
    if (wait.kind === 'job') return;
    this.#flush();
    const key = (wait.kind !== 'question' && this.#atWork.get(runId)) || id;
    this.#waits.set(id, key);
    if (wait.kind === 'question') {
      this.#set({ key, part: { type: 'question', id, text: wait.question } });
      return;
    }
    // The thread keeps no call of the built-in answer, which may need an approval too.
    if (!this.#parts.has(key))
      this.#set({ key, part: { type: 'action', id: key, name: wait.action, loop, status: 'waiting' } });
    this.#changeAction(key, () =>
      wait.kind === 'client'
        ? { status: 'waiting', params: wait.params, client: { id } }
        : { approval: withoutUndefined({ id, params: wait.params, editable: wait.editable }) },
    );
  }

  #endWait({ waitId, text, approved, params }: EntryOf<'wait.end'>): void {
    const key = this.#waits.get(waitId) ?? '';
    const part = this.#parts.get(key)?.part;
    if (part?.type === 'question' && text !== undefined) this.#set({ key, part: { ...part, answer: text } });
    this.#changeAction(key, ({ status, approval, client }) => {
      // The page was asked, and may have acted before the run was stopped.
      if (client?.id === waitId) return status === 'waiting' ? { status: 'started' } : {};
      const decided = approval && {
        ...approval,
        ...withoutUndefined({ approved, reason: text }),
        params: params ?? approval.params,
      };
      const ended = approved ? 'done' : approved === false ? 'denied' : 'skipped';
      return { approval: decided, status: key === waitId ? ended : status };
    });
  }

  #end({ runId, result: { shown, answer }, reasoning }: EntryOf<'result'>): void {
    if (reasoning) this.#set({ key: `${runId}:reasoning`, part: { type: 'reasoning', text: reasoning } });
    if (shown) this.#set({ key: `${runId}:shown`, part: { type: 'text', text: shown } });
    if (answer) this.#set({ key: `${runId}:text`, part: { type: 'text', text: answer }, isAnswer: true });
    this.#flush();
  }

  #changeAction(key: string, change: (part: ActionPart) => Partial<ActionPart>): void {
    const part = this.#parts.get(key)?.part;
    if (part?.type === 'action') this.#set({ key, part: withoutUndefined({ ...part, ...change(part) }) });
  }

  #flush(): void {
    for (const keyed of this.#following.splice(0)) this.#set(keyed);
  }

  #set(keyed: KeyedPart): void {
    this.#parts.set(keyed.key, keyed);
    const index = this.#changed.findIndex(({ key }) => key === keyed.key);
    this.#changed[index < 0 ? this.#changed.length : index] = keyed;
  }
}

export function keyedPartsOf(entries: readonly ThreadEntry[]): KeyedPart[] {
  const parts = new StoredParts();
  for (const entry of entries) parts.add(entry);
  return parts.all;
}
