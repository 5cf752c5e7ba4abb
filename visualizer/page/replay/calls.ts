// What became of each call of a turn's reply, and of the children that the turn started.

import { type Call, listFeedback } from '../../../machines/history.js';
import type { Json } from '../../../machines/json.js';
import { callsSideBySide } from '../../../machines/loop/batch.js';
import { GROUPS } from '../../../machines/loop/position.js';
import { findRefusal } from './attempts.js';
import { type Actor, contextAfter, contextAt, type Frame, type Turn } from './replay.js';

export type Verdict = 'accepted' | 'rejected' | 'refused' | 'denied' | 'stopped' | 'sent back' | 'failed' | 'not run';

/** What a guard did to a call, or to the answer that came of it. */
export type Objection = { readonly guard: string; readonly reason?: string };

/** `ms` is set for a call that ran beside others, and `isRecorded` for one that a fork didn't run. */
export type JudgedCall = Call & {
  readonly verdict: Verdict;
  readonly feedback: readonly Json[];
  readonly objection?: Objection;
  readonly isRecorded: boolean;
  readonly ms?: number;
};

const VERDICTS: Readonly<Record<string, Verdict>> = {
  'call.rejected': 'rejected',
  'approval.denied': 'denied',
  'handler.failed': 'failed',
};

const OBJECTING = ['op.Continue', 'op.Exit', 'op.Fail', 'guard.crashed'];

export function callsOf(shown: Turn): JudgedCall[] {
  const { frames, number } = shown;
  const turn = contextAfter(shown).history.findLast(({ iteration }) => iteration === number);
  if (!turn) return [];
  const verdicts = new Map<number, Verdict>();
  const objections = new Map<number, Objection>();
  const times = new Map<number, number>();
  let batchAt = 0;
  for (const frame of frames) {
    const { cause = '' } = frame.next?.step ?? {};
    const context = contextAt(frame);
    // Until the reply is accepted, `call` still counts the turn before.
    const call = context.history.at(-1)?.iteration === number ? context.call : 0;
    const verdict = cause.startsWith('action.') ? 'accepted' : VERDICTS[cause];
    if (verdict) verdicts.set(call, verdict === 'rejected' && findRefusal(frame) ? 'refused' : verdict);
    const { point, phase } = frame.step;
    const at = point && point !== 'remark' && GROUPS[point].at;
    if ((at === 'action' || at === 'answer') && OBJECTING.includes(cause)) {
      // By the time that an answer is checked, its call is done with.
      const index = Math.min(at === 'answer' && point !== 'question' ? call - 1 : call, turn.calls.length - 1);
      verdicts.set(index, at === 'answer' && cause === 'op.Continue' ? 'sent back' : 'stopped');
      objections.set(index, { guard: phase, reason: findReason(shown, frame) });
    }
    if (frame.step.phase === 'parallel' && frame.previous?.step.phase !== 'parallel') batchAt = frame.clock;
    for (const ended of callsSideBySide(context))
      if (ended.result && !times.has(ended.call)) times.set(ended.call, frame.clock - batchAt);
  }
  for (const note of turn.notes)
    if (note.kind === 'feedback' && note.denied && verdicts.get(note.call) === 'accepted')
      verdicts.set(note.call, 'stopped');
  return turn.calls.map((call, index) => ({
    ...call,
    verdict: verdicts.get(index) ?? 'not run',
    feedback: listFeedback(turn, index),
    objection: objections.get(index),
    isRecorded: listRecorded(shown).includes(call.id),
    ms: times.get(index),
  }));
}

/** The ids of the calls that got their recorded results. */
export function listRecorded({ events }: Turn): string[] {
  return events.flatMap((event) => (event.type === 'status' && event.recordedCall) || []);
}

/** A guard's event is the first of its kind after the run has entered that guard's state. */
function findReason({ events }: Turn, { step }: Frame): string | undefined {
  const entered = step.events.findLast(({ type, runId }) => type === 'state' && runId === step.runId)?.seq ?? 0;
  const verdict = events.find(({ type, seq }) => seq > entered && (type === 'guard' || type === step.phase));
  return (
    verdict && (('reason' in verdict && verdict.reason) || ('error' in verdict && verdict.error?.message) || undefined)
  );
}

/** The frames at which a `join` was given its children's results. */
export function joinsOf({ frames }: Turn): Frame[] {
  return frames.filter(({ step }) => step.phase === 'join' && step.cause !== 'steer');
}

export function childrenOf({ actor, events }: Turn): Actor[] {
  const ids = new Set(events.flatMap((event) => (event.type === 'child.start' ? event.childId : [])));
  return actor.children.filter(({ id }) => ids.has(id));
}
