import type { Line } from '../../../shared/text.js';
import { type Emit, type Framer, MAX_RECORD_LENGTH } from './frame.js';

const JOURNAL = /^(?:__CURSOR|__REALTIME_TIMESTAMP)=/;
const VERBOSE_JOURNAL = /^\w{3} (\d{4}-\d\d-\d\d [\d:.]+) \S+ \[s=/;
const WINDOWS = /^(?:Event\[\d+\]:?$|TimeCreated +: |Log Name: )/;
/** The journal writes a value of several lines after its name alone, with its length in 8 bytes. */
const JOURNAL_FIELD = /^ {0,4}([A-Z_][A-Z\d_]*)(?:=(.*))?$/;
const WINDOWS_FIELD = /^ {0,2}([A-Z][\w ]{0,30}?) *:(?: +(.*))?$/;

/** Records with a field to a line: the journal's export and verbose forms, and Windows events as text. */
export class BlockFramer implements Framer {
  readonly #emit: Emit;
  #block: { line: number; text: string; fields: [string, string][]; isJournal: boolean } | undefined;

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  take({ number, text, offset }: Line): boolean {
    if (offset > 0) return false;
    const time = VERBOSE_JOURNAL.exec(text)?.[1];
    const isJournal = time !== undefined || JOURNAL.test(text);
    const isInHeader = isJournal && !time && this.#block?.fields.length === 1;
    if ((isJournal && !isInHeader) || WINDOWS.test(text)) {
      this.end();
      this.#block = { line: number, text: '', fields: time ? [['time', time]] : [], isJournal };
    }
    const block = this.#block;
    if (!block) return false;
    block.text += block.text ? `\n${text}` : text;
    const last = block.fields.at(-1);
    const isInDescription = !block.isJournal && /^(?:Description|Message)$/.test(last?.[0] ?? '');
    const [, name, value = ''] =
      (!isInDescription && (block.isJournal ? JOURNAL_FIELD : WINDOWS_FIELD).exec(text)) || [];
    if (name) block.fields.push([name, value]);
    else if (last && !time) last[1] += last[1] ? `\n${text}` : text.replace(/^.{0,7}\0/s, '').trim();
    if ((block.isJournal && text === '') || block.text.length > MAX_RECORD_LENGTH) this.end();
    return true;
  }

  end(): void {
    if (this.#block) this.#emit(this.#block);
    this.#block = undefined;
  }
}
