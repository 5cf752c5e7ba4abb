import type { Level } from './level.js';
import type { Time } from './time.js';

/** What a record says, whatever its format. */
export interface Facts {
  /** Without its time, level and other framing. It keeps its indentation, which marks the lines of a stack trace. */
  message: string;
  /** What its template is made from, where that isn't the message: `GET /cart → 503`. */
  gist?: string;
  time?: Time;
  level?: Level;
  /** The level that a journal or a collector gave it, often only by the stream that it was written to. */
  assumedLevel?: Level;
  /** The client's address. */
  source?: string;
  /** An HTTP request, as the client wrote it: the method, if it is known, and the target. */
  request?: string;
  status?: number;
  /** The exception that its stack trace ends in, or else the line that continues it. */
  cause?: string;
}

/** One record of a log, with any stack trace that follows it. */
export interface Entry extends Facts {
  /** The index of its file. */
  readonly file: number;
  line: number;
  /** As the file has it, from `line` on. */
  text: string;
  /** False where `time` is that of the record before. */
  readonly hasOwnTime: boolean;
  /** False where `level` is only that of its status, or of a stack trace. */
  readonly hasOwnLevel: boolean;
  /** More text of the record before, such as the rest of a very long line. */
  readonly isRest: boolean;
  /** A stack trace that no logger announced. */
  isUncaught?: boolean;
}

export function gistOf({ gist, message }: Facts): string {
  return gist ?? message.trim();
}
