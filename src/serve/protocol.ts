// The messages between a server and `connectRun` or `useThread`.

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

/** Replaces old events that the server no longer has. Its `view` is the state of the run after them. */
export type SnapshotEvent = {
  readonly type: 'snapshot';
  /** The state of the run after the events that this snapshot replaces. */
  readonly view: RunView;
  /** The parts of the run's message at that point. The handler uses them itself, and doesn't send them. */
  readonly parts?: readonly ShownPart[];
} & Envelope;

/** A message's part, under its key. */
export type ShownPart = Extract<PartChange, { type: 'part' }>;

/**
 * A run's event as a browser gets it, without the fields that aren't exposed. A reader that is far behind first gets a
 * `snapshot` event in place of the oldest events.
 */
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

/**
 * What a browser can post to a run: a cancel, a steer, or the reply to a wait. A command that is sent again with the
 * same `id` applies only once. Its JSON may have up to 256 KiB.
 */
export type Command = { readonly id?: string } & (
  | { readonly type: 'cancel' }
  | { readonly type: 'steer'; readonly text: string }
  | { readonly type: 'respond'; readonly waitId: string; readonly response: Reply }
);

/**
 * A thread as a browser gets it, without what isn't exposed. `vars` has the exposed vars that the next run would find
 * in `ctx.previous`.
 */
export type ServedThread = Thread & { readonly vars?: JsonObject };

/**
 * One event of the stream at `GET /threads/:id/events`. Each batch of stored changes ends with a `state` update, whose
 * event id a client sends as `Last-Event-ID` when it reconnects.
 */
export type ThreadUpdate =
  /** Replaces all the messages that the page has. */
  | { readonly type: 'thread'; readonly messages: readonly ThreadMessage[]; readonly hasEarlier?: boolean }
  /**
   * Replaces one run's messages, or adds them at the end if `isNew` is set. Until the run ends, its parts arrive as
   * separate changes. `parts` says whether those apply to the parts that the page has (`kept`), or start from none
   * (`anew`).
   */
  | {
      readonly type: 'run';
      readonly runId: string;
      readonly messages: readonly ThreadMessage[];
      readonly isNew?: true;
      readonly parts?: 'kept' | 'anew';
    }
  /** Adds, extends or drops one part of a message whose run hasn't ended. */
  | (PartChange & { readonly runId: string })
  /** Says how the thread stands. `unended` has the ids of the runs that work, queue or wait, the earliest first. */
  | {
      readonly type: 'state';
      readonly unended: readonly string[];
      /** The open waits of those runs. */
      readonly waits: readonly RunWait[];
      /** The exposed vars, with the changes of the run at work. */
      readonly vars?: JsonObject;
      /** The text of the latest `emit.status` in the run at work. */
      readonly statusText?: string;
      /** The thread's name. */
      readonly title?: string;
    }
  /** Carries an exposed event, if the URL has `events=1`. Each new stream gives a run's events from its start. */
  | ({ readonly type: 'event'; readonly runId: string } & Placed<RemoteEvent>)
  /** The server is about to close the stream, and the page should open another. */
  | { readonly type: 'renew' };

/**
 * An open wait, as `GET /waits` lists it. `runId` is the root run's id, and `owner` is the id of the user who began
 * that run.
 */
export type ServedWait = RunWait & { readonly owner: string };

/**
 * An event's position in its run, which is the same on every server. After a crash, a resumed run may reuse a `seq`
 * that a client has already seen, so `epoch` tells the two apart. `lengths` has the length of each open stream.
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
