import { maskSecrets } from 'loopchart';
import Papa from 'papaparse';
import type { Line } from '../../../shared/text.js';
import { type Field, hasRole } from '../fields.js';
import { levelIn } from '../level.js';
import { stampIn } from '../stamp.js';
import { type Emit, emitAsText, type Frame, type Framer } from './frame.js';

const DELIMITERS = [',', ';', '\t', '|'];
/** The header of IIS, CloudFront and Zeek logs, which may change within a file. */
const DIRECTIVE = /^#fields:?[ \t]/i;
const EMPTY_ROW = /^[\s,;|"+-]*$/;
const MAX_TITLE_LINES = 12;
const MAX_ROW_LENGTH = 100_000;
/** Each try at closing a row parses all of it again. */
const MAX_TRIES = 10;

type Table = {
  readonly names: readonly string[];
  readonly delimiter: string;
  readonly header?: string;
  /** The columns that hold secrets. */
  readonly secret?: readonly number[];
};

/** Rows under a header: CSV with any usual separator, and the W3C format. */
export class TableFramer implements Framer {
  readonly #emit: Emit;
  #table: Table | undefined;
  /** A row with a quoted cell that is still open. */
  #row: Frame | undefined;
  #tries = 0;

  constructor(emit: Emit) {
    this.#emit = emit;
  }

  /** Looks for a header in a file's first lines, and gives the titles above it. */
  begin(lines: readonly Line[]): Set<Line> {
    const filled = lines.filter(({ text }) => !EMPTY_ROW.test(text)).slice(0, MAX_TITLE_LINES);
    for (const [index, { text }] of filled.entries()) {
      if (/^\s*[{[<]/.test(text) || DIRECTIVE.test(text)) break;
      const table = tableOf(text, filled[index + 1]?.text ?? '');
      if (!table) continue;
      const secret = table.names.flatMap((name, at) =>
        maskSecrets(`${name}: "hV7k2Qx9pL"`).includes('hV7k') ? [] : at,
      );
      this.#table = { ...table, secret };
      return new Set(filled.slice(0, index).filter((title) => !levelIn(title.text)));
    }
    return new Set();
  }

  /** Masks the cells that stand in a column with a secret's name, since nothing in a row itself marks them. */
  masked(row: string): string {
    const table = this.#table;
    if (!table?.secret?.length || row === table.header) return row;
    const cells = cellsOf(row, table.delimiter) ?? cellsOf(`${row}"`, table.delimiter) ?? [];
    const secrets = table.secret.flatMap((index) => cells[index]?.replaceAll('"', '""') || []);
    return secrets.reduce((text, secret) => (secret.length < 4 ? text : text.replaceAll(secret, '[masked]')), row);
  }

  take({ number, text, offset }: Line, added: string): boolean {
    if (this.#row) {
      this.#row = { line: this.#row.line, text: this.#row.text + (offset > 0 ? added : `\n${text}`) };
      const mayClose = added.replaceAll('""', '').includes('"');
      if (this.#row.text.length > MAX_ROW_LENGTH || (mayClose && ++this.#tries > MAX_TRIES)) this.end();
      else if (mayClose) this.#read(this.#row);
      return true;
    }
    if (offset > 0) return false;
    this.#tries = 0;
    if (text.startsWith('#')) {
      const delimiter = text.includes('\t') ? '\t' : ' ';
      if (DIRECTIVE.test(text)) this.#table = { names: text.replace(DIRECTIVE, '').trim().split(delimiter), delimiter };
      return DIRECTIVE.test(text) || /^#(?:Software|Version|Date|Remark):|^#[a-z_]+(?:\t| \\x09)/.test(text);
    }
    if (!this.#table) return false;
    if (text !== this.#table.header && !EMPTY_ROW.test(text)) this.#read({ line: number, text });
    return true;
  }

  end(): void {
    if (this.#row) emitAsText(this.#row, this.#emit);
    this.#row = undefined;
  }

  #read(row: Frame): void {
    const { names, delimiter, header } = this.#table as Table;
    const text = this.masked(row.text);
    const cells = cellsOf(text, !header && row.text.includes('\t') ? '\t' : delimiter);
    this.#row = cells ? undefined : row;
    if (!cells) return;
    if (cells.length < Math.max(2, names.length / 2)) {
      emitAsText(row, this.#emit);
      return;
    }
    const fields = names.map((name, index): Field => [name, cells[index] ?? '']);
    // Event Viewer gives its message no name, and a careless export doesn't quote the separators in it.
    const extra = cells.slice(names.length).join(delimiter);
    const last = fields.at(-1);
    if (extra && last && /message|msg/i.test(last[0])) fields.splice(-1, 1, [last[0], last[1] + delimiter + extra]);
    else if (extra) fields.push(['message', extra]);
    this.#emit({ line: row.line, text, fields });
  }
}

/** A line is a header if its names are those of a log's fields, or if it stands right above a row with a time. */
function tableOf(header: string, next: string): Table | undefined {
  const [table] = DELIMITERS.map((delimiter) => ({ names: cellsOf(header, delimiter) ?? [], delimiter, header })).sort(
    (a, b) => b.names.length - a.names.length,
  );
  const names = table?.names.filter(Boolean) ?? [];
  if (!table || names.length < 2 || names.some((name) => name.length > 60 || /\d[:.]\d|\d{4}|^\d+$|=/.test(name)))
    return undefined;
  if (names.filter(hasRole).length >= 2) return table;
  const cells = cellsOf(next, table.delimiter) ?? [];
  const isAboveRow = cells.length >= names.length && cells.filter(Boolean).length <= names.length + 1;
  return isAboveRow && cells.some((cell) => (stampIn(cell)?.end ?? -9) >= cell.length - 5) ? table : undefined;
}

/** Undefined while a quoted cell is open. */
function cellsOf(text: string, delimiter: string): string[] | undefined {
  if (!text.includes('"')) return text.split(delimiter).map((cell) => cell.trim());
  const row = delimiter === ' ' ? text : text.replace(/(?<=[,;|]) +(?="[^",;|])/g, '');
  const { data, errors } = Papa.parse<string[]>(row, { delimiter, newline: '\n' });
  const isOpen = errors.length === 1 && errors[0]?.code === 'MissingQuotes';
  return isOpen ? undefined : data[0]?.map((cell) => cell.trim());
}
