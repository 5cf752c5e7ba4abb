import { type Emit, type Frame, MAX_RECORD_LENGTH } from './frames/frame.js';

/** How containerd and CRI-O write a line. `P` marks a part of one. */
const CRI = /^(\d{4}-\S{15,35}) (stdout|stderr) ([FP])(?: |$)/;

type Part = { readonly time: string; readonly stream: string; readonly log: string; readonly isLast: boolean };

/** Takes a container's lines out of their wrapping, and joins those that its runtime split. */
export class Containers {
  readonly #emit: Emit;
  readonly #open = new Map<string, { readonly first: Frame; readonly part: Part }>();
  /** Docker ends a whole line with a line break, but collectors that pass its records on don't. */
  #endsLines = false;

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  take(frame: Frame): void {
    const part = this.#partOf(frame);
    if (!part) {
      this.#emit(frame);
      return;
    }
    const open = this.#open.get(part.stream);
    const log = (open?.part.log ?? '') + part.log;
    this.#open.set(part.stream, { first: open?.first ?? frame, part: { ...part, log } });
    if (part.isLast || log.length > MAX_RECORD_LENGTH) this.#close(part.stream);
  }

  end(): void {
    for (const stream of [...this.#open.keys()]) this.#close(stream);
  }

  #close(stream: string): void {
    const open = this.#open.get(stream);
    if (!open) return;
    this.#open.delete(stream);
    const { time, log } = open.part;
    this.#emit({ line: open.first.line, text: open.first.text, fields: Object.entries({ time, log: log || '\n' }) });
  }

  #partOf({ text, fields }: Frame): Part | undefined {
    if (!fields) {
      const match = CRI.exec(text);
      if (!match) return undefined;
      const [header, time = '', stream = '', tag] = match;
      return { time, stream, log: text.slice(header.length), isLast: tag === 'F' };
    }
    if (fields[0]?.[0] !== 'log') return undefined;
    const { log = '', stream, time = '' } = Object.fromEntries(fields);
    if (stream !== 'stdout' && stream !== 'stderr') return undefined;
    this.#endsLines ||= log.endsWith('\n');
    const isPart = !log.endsWith('\n') && (this.#endsLines || log.length >= 16_000 || /^\{".*[^}]$/.test(log));
    return { time, stream, log, isLast: !isPart };
  }
}
