import { type Line, MAX_PIECE_LENGTH } from '../../shared/text.js';
import { learnColumns } from './columns/learn.js';
import { Containers } from './containers.js';
import type { Entry } from './entry.js';
import { type Columns, factsOf } from './facts.js';
import { BlockFramer } from './frames/block.js';
import type { Frame, Framer } from './frames/frame.js';
import { JsonFramer } from './frames/json.js';
import { TableFramer } from './frames/table.js';
import { XmlFramer } from './frames/xml.js';
import { levelOfStatus } from './level.js';
import { type Calendar, type Time, TimeReader } from './time.js';
import { Traces } from './traces.js';

/** What tools print between the records. */
const BANNER =
  /^(?:-{9} beginning of \w+|-- (?:Logs begin|Journal begins|Boot|No entries).* --|==> .* <==|sep=.|```\w*)$/;

/** Records are held back in blocks of this size, and the file's columns are learnt from each before it is read. */
const BLOCK = { records: 2000, characters: 400_000 };

/** Turns one file's lines into entries: it frames records, unwraps them, reads their facts and folds stack traces. */
export class RecordReader {
  lines = 0;
  /** Without the white space around each line. */
  characters = 0;
  readonly #file: number;
  readonly #times: TimeReader;
  readonly #traces = new Traces((entry) => this.#finish(entry));
  readonly #containers = new Containers((frame) => this.#hold(frame));
  readonly #table = new TableFramer((frame) => this.#containers.take(frame));
  readonly #framers: readonly Framer[];
  /** The framer that took the last line has the first claim on the next. */
  #framer: Framer | undefined;
  #block: Frame[] = [];
  #blockLength = 0;
  #columns: Columns = {};
  #ready: Entry[] = [];
  #latest: Entry | undefined;
  #time: Time | undefined;
  /** The line before held nothing but a time, which is that of the next record. */
  #isTimeUnused = false;
  #endOfPiece = 0;

  constructor(file: number, calendar: Calendar) {
    this.#file = file;
    this.#times = new TimeReader(calendar, file);
    const emit = (frame: Frame): void => this.#containers.take(frame);
    this.#framers = [this.#table, new JsonFramer(emit), new XmlFramer(emit), new BlockFramer(emit)];
  }

  /** The entries that these lines complete. */
  read(lines: readonly Line[]): Entry[] {
    const titles = this.lines === 0 ? this.#table.begin(lines) : undefined;
    for (const line of lines) {
      this.lines = line.number;
      this.characters += line.text.trim().length;
      if (!titles?.has(line)) this.#frame(line);
    }
    return this.#ready.splice(0);
  }

  end(): Entry[] {
    for (const stage of [...this.#framers, this.#containers]) stage.end();
    this.#readBlock();
    this.#traces.end();
    return this.#ready.splice(0);
  }

  #frame(line: Line): void {
    const { number, text, offset } = line;
    const added = offset > 0 ? text.slice(this.#endOfPiece - offset) : text;
    this.#endOfPiece = offset + text.length;
    if (this.#framer?.take(line, added)) return;
    const declined = this.#framer;
    this.#framer = this.#framers.find((framer) => framer !== declined && framer.take(line, added));
    if (this.#framer) return;
    if (offset === 0) this.#containers.take({ line: number, text });
    else this.#addRest(text);
  }

  /** Padding must not hide a payload, but the rest of a very long line is no message of its own. */
  #addRest(text: string): void {
    this.#readBlock();
    if (!this.#latest) return;
    const request = this.#latest.request && text.split(' HTTP/', 1)[0];
    this.#ready.push({ ...this.#latest, text, request, isRest: true });
  }

  #hold(frame: Frame): void {
    if (!frame.fields && (frame.text.trim() === '' || BANNER.test(frame.text))) return;
    this.#blockLength += frame.text.length;
    if (this.#block.push(frame) === BLOCK.records || this.#blockLength > BLOCK.characters) this.#readBlock();
  }

  #readBlock(): void {
    const frames = this.#block.splice(0);
    this.#blockLength = 0;
    if (frames.length > 1) this.#columns = learnColumns(frames, this.#columns);
    for (const frame of frames) this.#read(frame);
  }

  #read(frame: Frame): void {
    const { line, text } = frame;
    const facts = factsOf(frame, this.#columns);
    const time = facts.stamp && this.#times.timeOf(facts.stamp);
    const hasOwnTime = time !== undefined || this.#isTimeUnused;
    this.#time = time ?? this.#time;
    const isEmpty = facts.message.trim() === '' && !facts.level && !facts.request && !facts.status;
    this.#isTimeUnused = isEmpty && hasOwnTime;
    if (isEmpty) return;
    const { message, gist, level, assumedLevel, source, request, status, cause } = facts;
    // biome-ignore format: one shape for every entry keeps the detectors fast
    this.#latest = {
      file: this.#file, line, text, time: this.#time, isRest: false, isUncaught: false,
      hasOwnTime, hasOwnLevel: (level ?? assumedLevel) !== undefined,
      message: message.slice(0, MAX_PIECE_LENGTH), gist, level, assumedLevel, source, request, status, cause,
    };
    this.#traces.take(this.#latest);
  }

  #finish(entry: Entry): void {
    const { level, assumedLevel, status } = entry;
    // Many servers log every request as info or a warning, those that they failed too.
    if (status && (!level || (level !== 'fatal' && status >= 500))) entry.level = levelOfStatus(status);
    // Whatever a service prints is info to the journal, so that says nothing.
    else if (!level && assumedLevel !== 'info') entry.level = assumedLevel;
    this.#ready.push(entry);
  }
}
