// Turns a thread's entries into the messages that people read.

import type { Json, JsonObject } from '../../../machines/json.js';
import type { Failure, Reason, Status } from '../../../machines/outcome.js';
import type { CallStatus, EntryOf, RunWait, ThreadEntry } from '../../../machines/thread.js';
import { withoutUndefined } from '../../define/json/copy.js';
import { foldParts, type MessagePart } from './parts.js';
import { advanceState, nothingCarried } from './state.js';
import { createWithdrawalTest } from './withdrawal.js';

/** An action that a run or one of its children took, or asked to take. */
export type ThreadAction = {
  /** The name of the action. */
  readonly name: string;
  /** The name of the loop that called it. */
  readonly loop: string;
  /** How the call stands. */
  readonly status: CallStatus;
  /**
   * The call's params. They are missing for an action that gave the answer. In a loop whose guards check answers, they
   * are also missing while the handler works.
   */
  readonly params?: JsonObject;
  /** What the model was told of the call. */
  readonly feedback?: Json;
};

/** A message that the user has sent in a thread. */
export type UserMessage = {
  /**
   * Identifies the message, as for `replace`. It is the id of the run that the message began, unless the message
   * steered that run.
   */
  readonly id: string;
  readonly role: 'user';
  /** What the user said, with secrets removed by the loop's `redact`. */
  readonly text: string;
  /** The id of the run that the message began or steered. */
  readonly runId: string;
  /** When the message was sent, in milliseconds since 1970. */
  readonly at: number;
  /** The names of the files that came with the message. */
  readonly attachments?: readonly string[];
};

/** A run's reply in a thread. It appears with the run's first part, wait or ending. */
export type AssistantMessage = {
  /** Identifies the message in its thread. */
  readonly id: string;
  readonly role: 'assistant';
  /**
   * The answer, or what had streamed of it before a cancel. It is empty until the run has ended, and if the run gave
   * none.
   */
  readonly text: string;
  /**
   * All that the message shows, in the order in which it happened. Of a child it has only the actions, questions and
   * sources, unless that child was given a handoff.
   */
  readonly parts: readonly MessagePart[];
  /** The id of the run that wrote the message. */
  readonly runId: string;
  /** When the message last changed, in milliseconds since 1970. */
  readonly at: number;
  /** How the run stands. A run whose process has crashed is still `running`. */
  readonly status: Status | 'running' | 'waiting';
  /** The calls of the run and its children, in order. */
  readonly actions: readonly ThreadAction[];
  /** Why the run ended, once it has. */
  readonly reason?: Reason;
  /** Why the run failed. */
  readonly error?: Failure;
  /** The run's typed result, if it has one. */
  readonly output?: Json;
  /** Set if the text was written from the run's internals, such as an error. */
  readonly diagnostic?: true;
};

/** One message of a thread. Its `role` says whose it is. */
export type ThreadMessage = UserMessage | AssistantMessage;

/** A conversation, as `runtime.threads.read` returns it. */
export type Thread = {
  /** The id that its runs were given as `thread`. */
  readonly id: string;
  /**
   * The messages, the oldest first, without those that an edit has withdrawn. Each answer follows its own message, even
   * if it came after later ones.
   */
  readonly messages: readonly ThreadMessage[];
  /** The open waits of all the thread's runs. */
  readonly waits: readonly RunWait[];
  /** Set on a page that has messages before it. */
  readonly hasEarlier?: true;
};

export function buildThread(id: string, all: readonly ThreadEntry[]): Thread {
  const isWithdrawn = createWithdrawalTest(all);
  const entries = all.filter((entry) => !isWithdrawn(entry));
  const cutShort = new Set(all.filter(isWithdrawn).map(({ runId }) => runId));
  const { waits } = advanceState(
    nothingCarried,
    entries.filter(({ runId }) => !cutShort.has(runId)),
  );
  const messages = [...groupByRun(entries)].flatMap(([runId, own]) => {
    const said = own.filter((entry) => entry.kind === 'message').map(toUserMessage);
    const isWaiting = own.some((entry) => entry.kind === 'wait' && waits.includes(entry.wait));
    const unended = cutShort.has(runId) ? 'cancelled' : isWaiting ? 'waiting' : 'running';
    return said.length === 0 ? [] : [...said, ...buildAssistantMessage(runId, own, unended)];
  });
  return { id, messages, waits };
}

export function groupByRun(entries: readonly ThreadEntry[]): Map<string, ThreadEntry[]> {
  const runs = new Map<string, ThreadEntry[]>();
  for (const entry of entries) {
    if (!runs.has(entry.runId)) runs.set(entry.runId, []);
    runs.get(entry.runId)?.push(entry);
  }
  return runs;
}

/** Whether this is the ending of the root, not of a child. */
export function isEnding(entry: ThreadEntry): entry is EntryOf<'result'> {
  return entry.kind === 'result' && entry.result.runId === entry.runId && entry.result.status !== 'waiting';
}

export function collectActions(entries: readonly ThreadEntry[]): ThreadAction[] {
  const actions = new Map<string, ThreadAction>();
  for (const entry of entries) {
    if (entry.kind !== 'turn') continue;
    const keyOf = (index: number): string => `${entry.by} ${entry.iteration} ${index}`;
    for (const { index, action, status, args, editedArgs } of entry.calls ?? []) {
      const known = actions.get(keyOf(index));
      const params = editedArgs ?? known?.params ?? args;
      actions.set(keyOf(index), { ...known, name: action, loop: entry.loop, status, ...(params && { params }) });
    }
    for (const note of entry.notes ?? []) {
      const action = note.kind === 'feedback' && actions.get(keyOf(note.call));
      if (action) actions.set(keyOf(note.call), { ...action, feedback: action.feedback ?? note.value });
    }
  }
  return [...actions.values()];
}

function toUserMessage({ id, text, runId, at, attachments }: EntryOf<'message'>): UserMessage {
  return withoutUndefined({ id, role: 'user', text, runId, at, attachments: attachments?.map(({ name }) => name) });
}

function buildAssistantMessage(
  runId: string,
  entries: readonly ThreadEntry[],
  unended: AssistantMessage['status'],
): AssistantMessage[] {
  const actions = collectActions(entries);
  const result = entries.find(isEnding)?.result;
  const parts = foldParts(entries).map(({ part }) => part);
  if (!result && actions.length + parts.length === 0 && unended !== 'waiting') return [];
  return [
    withoutUndefined({
      id: `${runId}:answer`,
      role: 'assistant',
      text: result?.answer ?? result?.shown ?? '',
      parts,
      runId,
      at: entries.at(-1)?.at ?? 0,
      status: result?.status ?? unended,
      actions,
      reason: result?.reason as Reason | undefined,
      error: result?.status === 'failed' ? result.error : undefined,
      output: result?.output,
      diagnostic: result?.diagnostic,
    }),
  ];
}
