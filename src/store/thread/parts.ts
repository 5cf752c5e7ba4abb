// An assistant's message is its parts. They are folded from the entries that its run has added to the thread.
import type { Json } from '../../../machines/json.js';
import { keyOfSource, type Source } from '../../../machines/outcome.js';
import type { CallRecord, CallStatus, EntryOf, ThreadEntry } from '../../../machines/thread.js';
import { withoutUndefined } from '../../define/json/copy.js';
import { ASK_ACTION } from '../../define/reserved-names.js';

/** A call of an action, by the message's run or by one of its children. */
export type ActionPart = {
  readonly type: 'action';
  /** Identifies the call. No other part of the thread has this id. */
  readonly id: string;
  /** The name of the action. */
  readonly name: string;
  /** The name of the loop that called it. */
  readonly loop: string;
  /**
   * How the call stands. `waiting` is for an approval or for the page. `denied` and `skipped` mean that it never ran.
   */
  readonly status: CallStatus;
  /**
   * The params that the call runs with, which an approver may have written. In a loop whose guards check answers, they
   * appear only when the call ends.
   */
  readonly params?: Json;
  /** The op's `shown` if it has one, and otherwise its whole feedback. */
  readonly result?: Json;
  /** Set if the call has needed an approval. */
  readonly approval?: {
    /** The `waitId` of the approval. */
    readonly id: string;
    /** The params that the approver saw or wrote. */
    readonly params: Json;
    /** Set if the approver may change the params. */
    readonly editable?: true;
    /** The decision, once there is one. */
    readonly approved?: boolean;
    /** The reason that the approver gave. */
    readonly reason?: string;
  };
  /** Set once a client tool has been called. `id` is the `waitId` of its wait. */
  readonly client?: { readonly id: string };
};

/** One thing that an assistant's message shows. Draw these, and a reload shows what was on the screen. */
export type MessagePart =
  /** The answer, what the model said before a call, or what had streamed before a cancel. */
  | { readonly type: 'text'; readonly text: string }
  | ActionPart
  /** A question to the user, with its `answer` once that is given. `id` is the `waitId` of its wait. */
  | { readonly type: 'question'; readonly id: string; readonly text: string; readonly answer?: string }
  /**
   * The model's reasoning, or the thought in a JSON reply. It is left out if it may quote an answer that a guard
   * refused.
   */
  | { readonly type: 'reasoning'; readonly text: string }
  /** A source, from `emit.reference` or a provider's search. */
  | ({ readonly type: 'source' } & Source);

/** A part, with a key that stays the same while the part changes. `isAnswer` marks the text that the run ended with. */
export type KeyedPart = { readonly key: string; readonly part: MessagePart; readonly isAnswer?: true };

/** Calls of these actions get no `action` part. They are shown as a question, or not at all. */
const UNSHOWN_ACTIONS: readonly string[] = [ASK_ACTION, 'finish'];

export function turnKey(runId: string, iteration: number, slot: 'text' | 'reasoning' | number): string {
  return `${runId}:${iteration}:${slot}`;
}

/** Folds one run's entries into the parts of its message. A changed part keeps its place, and a new one comes last. */
export class StoredParts {
  readonly #parts = new Map<string, KeyedPart>();
  /** Reasoning and sources that are added only after the text which was streaming when they came. */
  readonly #following: KeyedPart[] = [];
  /** The key of each run's current call, to which a wait of that run would belong. */
  readonly #atWork = new Map<string, string>();
  /** The key of each wait's part, by the wait's id. */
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
      // The result is the first feedback once the call has ended. Later feedback is a hook's, and earlier feedback only
      // told of a wait or of children.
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

export function foldParts(entries: readonly ThreadEntry[]): KeyedPart[] {
  const parts = new StoredParts();
  for (const entry of entries) parts.add(entry);
  return parts.all;
}
