import type { LoopContext } from '../../machines/loop/context.js';
import type { Message } from '../../machines/prompt.js';
import type { Attachment } from '../define/context.js';
import type { Precompiled } from '../define/template/precompiled.js';
import type { Watcher } from './watcher.js';

/** What the core does differently under Node and in a browser. `#platform` picks one. */
export interface Platform {
  compileTemplate(source: string): Precompiled;
  sha256(bytes: ReadableStream<Uint8Array> | Uint8Array<ArrayBuffer> | string): Promise<string>;
  /** Calls `work` once the current task and its promises are done. Under Node, a timer would add a millisecond. */
  later(work: () => void): void;
  /** How large the JavaScript heap may grow. */
  heapBytes(): number;
  /** Opens an attachment again by its stored `ref`. Returns undefined if this platform can't. */
  reopen(ref: string): Attachment | undefined;
  /** Saves an artifact in the folder, and resolves to the file's path. */
  saveArtifact(folder: string, runId: string, name: string, content: string): Promise<string>;
  debugWatcher(
    setting: boolean | string | undefined,
    messagesOf: (context: LoopContext) => readonly Message[],
  ): Watcher | undefined;
}
