// What became of each call of a turn's reply, and of the children that the turn started.

import { type Call, feedbackOf } from '../../../machines/history.js';
import type { Json } from '../../../machines/json.js';
import { callsSideBySide } from '../../../machines/loop/batch.js';
import { findRefusal } from './attempts.js';
import { type Actor, contextAfter, contextAt, type Frame, type Turn } from './replay.js';

export type Verdict = 'accepted' | 'rejected' | 'refused' | 'denied' | 'stopped' | 'failed' | 'not run';

/** `ms` is set for a call that ran beside others. */
export type JudgedCall = Call & { readonly verdict: Verdict; readonly feedback: readonly Json[]; readonly ms?: number };

const VERDICTS: Readonly<Record<string, Verdict>> = {
  'call.rejected': 'rejected',
  'approval.denied': 'denied',
  'handler.failed': 'failed',
};

export function callsOf(shown: Turn): JudgedCall[] {
  const { frames, number } = shown;
  const turn = contextAfter(shown).history.findLast(({ iteration }) => iteration === number);
  if (!turn) return [];
  const verdicts = new Map<number, Verdict>();
  const times = new Map<number, number>();
  let batchAt = 0;
  for (const frame of frames) {
    const { cause = '' } = frame.next?.step ?? {};
    const context = contextAt(frame);
    // Until the reply is accepted, `call` still counts the turn before.
    const call = context.history.at(-1)?.iteration === number ? context.call : 0;
    const verdict = cause.startsWith('action.') ? 'accepted' : VERDICTS[cause];
    if (verdict) verdicts.set(call, verdict === 'rejected' && findRefusal(frame) ? 'refused' : verdict);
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
    feedback: feedbackOf(turn, index),
    ms: times.get(index),
  }));
}

/** The frames at which a `join` was given its children's results. */
export function joinsOf({ frames }: Turn): Frame[] {
  return frames.filter(({ step }) => step.phase === 'join' && step.cause !== 'steer');
}

export function childrenOf({ actor, events }: Turn): Actor[] {
  const ids = new Set(events.flatMap((event) => (event.type === 'child.start' ? event.childId : [])));
  return actor.children.filter(({ id }) => ids.has(id));
}
