// What crosses between `serveRun` and `connectRun`.
import type { JsonObject } from '../../machines/json.js';
import type { Envelope, RunEvent, RunEventOf } from '../define/events.js';
import type { RunView, ViewedResult } from './view.js';

/** An idle stream gets a comment this often, so that proxies keep it open and a client can tell that it is alive. */
export const HEARTBEAT_MS = 15_000;

/** Stands in for events that the server no longer has, and holds what they led to. */
export type SnapshotEvent = { readonly type: 'snapshot'; readonly view: RunView } & Envelope;

/** A run's event, less what isn't exposed. */
export type RemoteEvent =
  | Exclude<RunEvent, { type: 'run.start' | 'result' }>
  | (Omit<RunEventOf<'run.start'>, 'input'> & { readonly input?: string; readonly vars?: JsonObject })
  | ({ readonly type: 'result' } & ViewedResult & Envelope)
  | SnapshotEvent;

/** What a person may answer a wait with. An op is for the server alone. */
export type Reply = { readonly text: string } | { readonly approved: boolean; readonly reason?: string };

export type Command =
  | { readonly type: 'cancel' }
  | { readonly type: 'steer'; readonly text: string }
  | { readonly type: 'respond'; readonly waitId: string; readonly response: Reply };

/**
 * An event's place in a feed. A resumed run goes on from its last stored `seq`, which after a crash a client may have
 * seen already, so a feed that doesn't begin with the run has a name of its own.
 */
export type EventId = { readonly seq: number; readonly feed: string };

export function formatEventId({ seq, feed }: EventId): string {
  return feed ? `${seq}@${feed}` : `${seq}`;
}

export function parseEventId(text: string | null | undefined): EventId | undefined {
  const [, seq, feed = ''] = /^(-?\d+)(?:@(\w+))?$/.exec(text ?? '') ?? [];
  return seq === undefined ? undefined : { seq: Number(seq), feed };
}
