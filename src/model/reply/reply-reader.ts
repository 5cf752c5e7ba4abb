import { readBlock } from './block.js';
import type { Cursor, Reading } from './cursor.js';
import { Draft, type ParsedReply } from './draft.js';
import { JsonReader } from './json-reader.js';
import { type BlockOpener, readMarker, skipThinking } from './markers.js';
import { problems } from './problems.js';

export interface ReplyListener {
  /**
   * New decoded text of a string field of the candidate action object (top level, or directly inside a params or call
   * wrapper). `action` is undefined while "@action" hasn't been read yet.
   */
  field(action: string | undefined, key: string, text: string): void;
  /** New text of a tagged block with the right nonce. */
  block(tag: string, text: string): void;
  /** Everything reported so far turned out not to be the reply. */
  reset(): void;
}

const PROSE = /[^{<[◁]*/y;
const HIDDEN_MARKER = /<\||\/think/i;

/** Walks a reply's prose, and hands each object, block and thinking section in it to its reader. */
export class ReplyReader {
  private draft = new Draft();
  private hasReported = false;
  /** Text after a mentioned marker is being read again. No foreign block may send us back a second time. */
  private isRereading = false;
  private readonly cursor: Cursor;
  private readonly nonce: string;
  private readonly listener: ReplyListener;

  constructor(cursor: Cursor, nonce: string, listener: ReplyListener) {
    this.cursor = cursor;
    this.nonce = nonce;
    this.listener = listener;
  }

  *read(): Reading<ParsedReply> {
    for (;;) {
      const next = yield* this.cursor.readWhile(PROSE, this.draft.addProse);
      if (!next) return this.draft.result(this.nonce);
      yield* next === '{' ? this.object() : this.marker();
    }
  }

  private *marker(): Reading<void> {
    const marker = yield* readMarker(this.cursor, this.nonce);
    if (marker.kind === 'block' && (marker.nonce === this.nonce || !this.isRereading)) {
      yield* this.block(marker);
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
    }
  }

  private *object(): Reading<void> {
    const { cursor, draft } = this;
    const isCandidate = draft.isOpen;
    draft.endProse();
    const reader = new JsonReader(cursor, isCandidate ? this.reportField : undefined, true);
    const value = yield* reader.value();
    const { action, problem } = reader;

    // A faulty action is refused, not passed over: the next object may be quoted in it, or be a made-up next turn.
    const isFatal = action !== undefined || problem === problems.cutOff || problem === problems.tooDeep;
    if (problem && isFatal && isCandidate) draft.refuse(problem);
    if (problem === problems.cutOff && HIDDEN_MARKER.test(reader.unfinished)) draft.refuse(problem);

    if (value !== undefined) draft.addObject(value);
    else if (problem !== problems.cutOff) {
      draft.addBrokenObject(action !== undefined);
      cursor.rewind();
    }
    cursor.unmark();
    if (draft.isOpen && !draft.hasBlocks) this.retract();
  }

  private *block(opener: BlockOpener): Reading<void> {
    const { draft, nonce } = this;
    const { tag } = opener;
    const isOwn = opener.nonce === nonce;
    const isWanted = isOwn && draft.wantsBlock(tag);
    const report = (text: string): void => {
      this.hasReported = true;
      this.listener.block(tag, text);
    };
    draft.endProse();
    const ending = yield* readBlock(this.cursor, opener, nonce, isWanted ? report : undefined);
    this.isRereading = ending.kind === 'mentioned';

    if (ending.kind === 'mentioned') {
      if (isWanted) this.retract();
    } else if (ending.kind === 'displaced') yield* this.block(ending.by);
    else if (!isOwn) draft.addForeignBlock(tag, ending.kind === 'closed' ? ending.text : undefined);
    else if (ending.kind === 'closed') draft.addBlock(tag, ending.text);
    else if (isWanted)
      draft.refuseBlock(ending.kind === 'open' ? problems.openBlock(tag, nonce) : problems.twoBlocks(tag));
  }

  private readonly reportField = (action: string | undefined, key: string, text: string): void => {
    // If this object proved to have no action, the reset would take a good block with it.
    if (action === undefined && this.draft.hasBlocks) return;
    this.hasReported = true;
    this.listener.field(action, key, text);
  };

  private retract(): void {
    if (this.hasReported) this.listener.reset();
    this.hasReported = false;
  }
}
