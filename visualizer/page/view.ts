// The moment of a run that is being looked at. Every part of the page draws from this.
import type { LoopContext } from '../../machines/loop/context.js';
import type { ThreadEntry } from '../../machines/thread.js';
import type { RunEvent } from '../../src/define/events.js';
import type { Command, CommandResult, Control } from '../protocol.js';
import type { Frame, Replay } from './replay/replay.js';

export type Send = (command: Command) => Promise<CommandResult>;

export type View = {
  readonly id: string;
  readonly replay: Replay;
  /** The entries of the run's thread. Undefined until they have come. */
  readonly thread?: readonly ThreadEntry[];
  /** The index of the frame that the scrubber is on. */
  readonly cursor: number;
  /** Where the chosen actor stood then. */
  readonly frame: Frame;
  readonly context: LoopContext;
  /** What has happened since, when the scrubber is at the end. */
  readonly pending: readonly RunEvent[];
  /** Set while the server runs this run. */
  readonly control?: Control;
  readonly isLive: boolean;
  seek(index: number): void;
  readonly send: Send;
};

/** All that it takes to speak to a run. */
export type Live = Pick<View, 'id' | 'replay' | 'control' | 'send'>;
