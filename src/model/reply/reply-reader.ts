import { readBlock } from './block.js';
import type { Cursor, Reading } from './cursor.js';
import { Draft, type ParsedReply } from './draft.js';
import { JsonReader, SPACE } from './json-reader.js';
import { type BlockOpener, readMarker, skipThinking } from './markers.js';
import { problems } from './problems.js';
import type { Place } from './text-buffer.js';

const PROSE = /[^{<[◁]*/y;
const HIDDEN_MARKER = /<\||\/think/i;

/** Walks a reply's prose, and hands each object, list, block and thinking section in it to its reader. */
export class ReplyReader {
  private draft = new Draft();
  private mayHaveShown = false;
  /**
   * Set while the text after a mentioned marker is read again. A block with the wrong nonce must not cause a second
   * rewind.
   */
  private isRereading = false;
  private readonly cursor: Cursor;
  private readonly nonce: string;

  constructor(cursor: Cursor, nonce: string) {
    this.cursor = cursor;
    this.nonce = nonce;
  }

  *read(): Reading<ParsedReply> {
    for (;;) {
      const next = yield* this.cursor.readWhile(PROSE, this.draft.addProse);
      if (!next) return this.draft.conclude(this.nonce);
      yield* next === '{' ? this.handleJson('object') : this.handleMarker();
    }
  }

  private *handleMarker(): Reading<void> {
    const marker = yield* readMarker(this.cursor, this.nonce);
    if (marker.kind === 'block' && (marker.nonce === this.nonce || !this.isRereading)) {
      yield* this.handleBlock(marker);
    } else if (marker.kind === 'think') {
      const hasEnded = yield* skipThinking(this.cursor, this.nonce);
      if (!hasEnded && this.draft.isOpen) this.draft.refuse(problems.onlyThinking);
    } else if (marker.kind === 'thinkEnd') {
      // The chat template wrote the opener, so all of the text so far was thinking.
      this.draft = new Draft();
      this.retract();
    } else if (marker.kind === 'cutOff') {
      this.draft.refuse(problems.halfMarker);
    } else {
      this.draft.addProse(marker.text);
      if (marker.text === '[' && (yield* this.cursor.readWhile(SPACE, this.draft.addProse)) === '{')
        yield* this.handleJson('list');
    }
  }

  private *handleJson(kind: 'object' | 'list'): Reading<void> {
    const { cursor, draft } = this;
    const isCandidate = draft.isOpen;
    draft.endProse();
    const reader = new JsonReader(cursor, { placeOf: isCandidate ? this.placeOf : undefined, inProse: true });
    const value = yield* kind === 'list' ? reader.readArray('call', 0) : reader.readValue();
    const { action, problem } = reader;

    // A faulty action is refused instead of skipped, because the next object may be quoted inside it, or be a made-up
    // next turn.
    const isFatal = action !== undefined || problem === problems.cutOff || problem === problems.tooDeep;
    if (problem && isFatal && isCandidate) draft.refuse(problem);
    if (problem === problems.cutOff && HIDDEN_MARKER.test(reader.unfinished)) draft.refuse(problem);

    if (value !== undefined) draft.addValue(value);
    else draft.addBrokenObject(action);
    if (value === undefined && problem !== problems.cutOff) cursor.rewind();
    cursor.unmark();
    if (draft.isOpen && !draft.hasBlocks) this.retract();
  }

  private *handleBlock(opener: BlockOpener): Reading<void> {
    const { draft, nonce } = this;
    const { tag } = opener;
    const hasNonce = opener.nonce === nonce;
    const isWanted = hasNonce && draft.wantsBlock(tag);
    this.mayHaveShown ||= isWanted;
    draft.endProse();
    const ending = yield* readBlock(this.cursor, opener, nonce, isWanted);
    this.isRereading = ending.kind === 'mentioned';

    if (ending.kind === 'mentioned') {
      if (isWanted) this.retract();
    } else if (ending.kind === 'displaced') yield* this.handleBlock(ending.by);
    else if (!hasNonce) draft.addForeignBlock(tag, ending.kind === 'closed' ? ending.text : undefined);
    else if (ending.kind === 'closed') draft.addBlock(tag, ending.text);
    else if (isWanted)
      draft.refuseBlock(ending.kind === 'open' ? problems.openBlock(tag, nonce) : problems.twoBlocks(tag));
  }

  private readonly placeOf = (action: string | undefined, key: string): Place | undefined => {
    // Don't stream yet. If this object turned out to have no action, the reset would discard a good block too.
    if (action === undefined && this.draft.hasBlocks) return undefined;
    this.mayHaveShown = true;
    return { action, key };
  };

  private retract(): void {
    if (this.mayHaveShown) this.cursor.pieces.push('reset');
    this.mayHaveShown = false;
  }
}
