import type { Cursor, Reading } from './cursor.js';
import { type BlockOpener, readMarker, UNMARKED } from './markers.js';
import { TextBuffer } from './text-buffer.js';

export type BlockEnding =
  | { readonly kind: 'closed'; readonly text: string }
  /** The text ended before the block was closed. */
  | { readonly kind: 'open' }
  /** The block's opener came again, so it is unclear where the content starts. */
  | { readonly kind: 'reopened' }
  /** The opener was only mentioned in prose. The cursor is back just after it. */
  | { readonly kind: 'mentioned' }
  /** The block has the wrong nonce, and a block with the right one starts inside it. */
  | { readonly kind: 'displaced'; readonly by: BlockOpener };

const LINE_BREAK = /\r?\n?/y;

/**
 * Reads a block from just after its opening marker. A block may come before or after the reply's object. Its text is
 * kept as it is, except for one line break (LF, CRLF or CR) just inside each marker. A block whose nonce isn't the
 * run's is not streamed, and counts only if it is the reply's only block.
 */
export function* readBlock(cursor: Cursor, opener: BlockOpener, nonce: string, isShown: boolean): Reading<BlockEnding> {
  const closer = `<|${opener.tag}_END_${opener.nonce}|>`;
  const buffer = new TextBuffer(cursor.pieces, isShown ? { tag: opener.tag } : undefined);
  cursor.mark();
  const firstBreak = yield* cursor.peek(LINE_BREAK);
  cursor.skip(firstBreak.length);
  cursor.onPause = (): void => buffer.flush(buffer.measureTrailingBreak());

  let thinkingEnded = false;
  // Only the first opener inside can cause a rewind, so no text is read again more than once.
  let mayBeMention = true;
  try {
    while (yield* cursor.readWhile(UNMARKED, buffer.add)) {
      const marker = yield* readMarker(cursor, nonce);
      if (marker.text === closer) return { kind: 'closed', text: buffer.close(buffer.measureTrailingBreak()) };
      if (marker.kind === 'thinkEnd') thinkingEnded = true;
      if (marker.kind === 'block' && marker.nonce === nonce) {
        if (mayBeMention && (thinkingEnded || (!firstBreak && buffer.measureTrailingBreak() > 0))) {
          cursor.rewind();
          return { kind: 'mentioned' };
        }
        if (opener.nonce !== nonce) return { kind: 'displaced', by: marker };
        if (marker.tag === opener.tag) return { kind: 'reopened' };
        mayBeMention = false;
      }
      buffer.add(marker.text);
    }
    return { kind: 'open' };
  } finally {
    cursor.onPause = undefined;
    cursor.unmark();
  }
}
