// What crosses between a server and `connectRun` or `useThread`.

import type { JsonObject } from '../../machines/json.js';
import type { RunWait } from '../../machines/thread.js';
import type { Envelope, RunEvent, RunEventOf } from '../define/events.js';
import type { Placed } from '../run/shared/cursor.js';
import type { Reply } from '../states/work/perform.js';
import type { Thread, ThreadMessage } from '../store/thread/messages.js';
import type { PartChange } from '../store/thread/part-changes.js';
import type { RunView, ViewedResult } from './view.js';

/** An idle stream gets a comment this often, so that proxies keep it open and a client can tell that it is alive. */
export const HEARTBEAT_MS = 15_000;

/** Stands in for events that the server no longer has, and holds what they led to. */
export type SnapshotEvent = {
  readonly type: 'snapshot';
  readonly view: RunView;
  readonly parts?: readonly ShownPart[];
} & Envelope;

/** A message's part, under its key. */
export type ShownPart = Extract<PartChange, { type: 'part' }>;

/** A run's event, less what isn't exposed. */
export type RemoteEvent =
  | Exclude<RunEvent, { type: 'run.start' | 'result' }>
  | (Omit<RunEventOf<'run.start'>, 'input'> & { readonly input?: string; readonly vars?: JsonObject })
  | ({ readonly type: 'result' } & ViewedResult & Envelope)
  | SnapshotEvent;

/** What a handler's feed holds: a run's events, and among them the changes to its message's parts. */
export type FeedEvent = RemoteEvent | PartChange;

export function isPartChange(event: { readonly type: string }): event is PartChange {
  return event.type === 'part' || event.type === 'part.delta' || event.type === 'part.drop';
}

export type { Reply };

/** A command that is sent again with the same `id` applies once. */
export type Command = { readonly id?: string } & (
  | { readonly type: 'cancel' }
  | { readonly type: 'steer'; readonly text: string }
  | { readonly type: 'respond'; readonly waitId: string; readonly response: Reply }
);

/** A thread, less what isn't exposed. `vars` are those that the next run's `ctx.previous` would have. */
export type ServedThread = Thread & { readonly vars?: JsonObject };

/** What a thread's stream sends. A `state` closes each batch of stored changes, and has the id to go on from. */
export type ThreadUpdate =
  /** Takes the place of all messages. */
  | { readonly type: 'thread'; readonly messages: readonly ThreadMessage[]; readonly hasEarlier?: boolean }
  /**
   * Takes the place of one run's messages, and with `isNew` adds them at the end. Until the run ends, `parts` is set, and
   * its parts come as changes: to those that the page has if `kept`, and to none if `anew`.
   */
  | {
      readonly type: 'run';
      readonly runId: string;
      readonly messages: readonly ThreadMessage[];
      readonly isNew?: true;
      readonly parts?: 'kept' | 'anew';
    }
  | (PartChange & { readonly runId: string })
  /** `unended` has the ids of the runs that work, queue or wait, the earliest first. */
  | {
      readonly type: 'state';
      readonly unended: readonly string[];
      readonly waits: readonly RunWait[];
      readonly vars?: JsonObject;
      readonly statusText?: string;
      readonly title?: string;
    }
  /** Only if the page has asked for them. Each stream gives a run's events from its start. */
  | ({ readonly type: 'event'; readonly runId: string } & Placed<RemoteEvent>)
  /** The server is about to close the stream, and the page should open another. */
  | { readonly type: 'renew' };

/** `runId` is the root's, and `owner` is the id of the user who began it. */
export type ServedWait = RunWait & { readonly owner: string };

/**
 * An event's place in its run, which every server understands. A resumed run goes on from its last stored `seq`, which
 * after a crash a client may have seen already, so `epoch` tells the two apart. `lengths` are those of the open streams.
 */
export type EventId = {
  readonly seq: number;
  readonly epoch: number;
  readonly lengths: readonly (readonly [string, number])[];
};

export function formatEventId({ seq, epoch, lengths }: EventId): string {
  return `${seq}${epoch ? `@${epoch}` : ''}${lengths.map(([streamId, length]) => `,${streamId}:${length}`).join('')}`;
}

export function parseEventId(text: string | null | undefined): EventId | undefined {
  const [, seq, epoch = '0', streams = ''] = /^(-?\d+)(?:@(\d+))?((?:,[\w-]+:\d+)*)$/.exec(text ?? '') ?? [];
  const lengths = [...streams.matchAll(/([\w-]+):(\d+)/g)].map(([, id = '', length]) => [id, Number(length)] as const);
  return seq === undefined ? undefined : { seq: Number(seq), epoch: Number(epoch), lengths };
}
