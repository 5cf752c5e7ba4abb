// Under the `tools` protocol, text with no call after it is the answer.
import { type Cursor, drive, type Reading, type StreamingParser } from './cursor.js';
import { readMarker, skipThinking } from './markers.js';
import { TextBuffer } from './text-buffer.js';

const TEXT = /[^<[◁`]*/y;
const TICKS = /`*/y;
const NEXT_CHARACTER = /./sy;
/** The rest of the head of a message in the harmony format, after `<|channel|>`. */
const CHANNEL_HEAD = /[^\n>]{0,200}>?/y;
const TAG_START = /.[\w|]{0,12}/y;
const CALL_TAG = /^(?:<\|?tool_call|<function$|\[TOOL_CALLS)/;
/** Matches the text before a tag that is only mentioned in a sentence. */
const MID_SENTENCE = /(?:[\p{L}\d,:] |["'“(*])$/u;

/** Gives the text without its thinking and the space around it. */
export function createPlainTextParser(nonce: string): StreamingParser<string> {
  return drive((cursor) => readPlainText(cursor, nonce));
}

function* readPlainText(cursor: Cursor, nonce: string): Reading<string> {
  for (;;) {
    const text = yield* readPassage(cursor, nonce);
    if (text !== undefined) return text;
    cursor.pieces.push('reset');
  }
}

/** Reads to the end of the text. Gives undefined as soon as what it has read proves to be thinking. */
function* readPassage(cursor: Cursor, nonce: string): Reading<string | undefined> {
  const buffer = new TextBuffer(cursor.pieces, 'plain');
  /** The last two characters. Empty until the text starts. */
  let last = '';
  /** Held back until more text follows. */
  let space = '';
  /** How many backticks opened the code that we are in. */
  let codeTicks = 0;
  let hasNamedOpener = false;
  /**
   * Set once the text looks like a tool call that the server left in it. Such a reply is refused, so no more of it is
   * shown.
   */
  let isWithheld = false;
  const add = (run: string): void => {
    const text = last ? run : run.trimStart();
    const content = text.trimEnd();
    if (content) buffer.add(space + content);
    space = (content ? '' : space) + text.slice(content.length);
    last = (last + text.slice(-2)).slice(-2);
  };
  cursor.onPause = (): void => buffer.flush();

  for (let next = yield* cursor.readWhile(TEXT, add); next; next = yield* cursor.readWhile(TEXT, add)) {
    if (next === '`') {
      let ticks = 0;
      yield* cursor.readWhile(TICKS, (run) => {
        ticks += run.length;
        add(run);
      });
      codeTicks = codeTicks === ticks ? 0 : codeTicks || ticks;
      continue;
    }
    const isSpokenOf = codeTicks > 0 || MID_SENTENCE.test(last);
    if (!isSpokenOf && !isWithheld && CALL_TAG.test(yield* cursor.peek(TAG_START))) {
      buffer.flush();
      cursor.onPause = undefined;
      isWithheld = true;
    }
    const { kind, text } = yield* readMarker(cursor, nonce);
    if (kind === 'think' && !last) {
      yield* skipThinking(cursor, nonce);
    } else if (kind === 'thinkEnd' && text.includes('channel') && !isSpokenOf) {
      return yield* readChannels(cursor, nonce);
    } else if (kind === 'thinkEnd' && !hasNamedOpener && codeTicks === 0) {
      // There was no opener because the chat template wrote it, so the text so far was thinking.
      if (!isSpokenOf || (yield* cursor.peek(NEXT_CHARACTER)) === '\n') return undefined;
      add(text);
    } else {
      hasNamedOpener ||= kind === 'think';
      add(text);
    }
  }
  return isWithheld ? buffer.abandon() : buffer.close();
}

/** Skips the messages of the harmony format up to its `final` channel, which alone is for the user. */
function* readChannels(cursor: Cursor, nonce: string): Reading<string | undefined> {
  do {
    const head = yield* cursor.peek(CHANNEL_HEAD);
    cursor.skip(head.length);
    if (head.startsWith('final')) return undefined;
  } while (yield* skipThinking(cursor, nonce));
  cursor.pieces.push('reset');
  return '';
}
