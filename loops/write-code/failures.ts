// Sorts a check's failures by kind, so that forty tests with one cause don't hide a test with another.
export type Line = { readonly number: number; readonly text: string };

export interface Failure {
  /** The number of the line that announced it. */
  readonly start: number;
  /** Whether that line only names a test. */
  readonly isTitled: boolean;
  /** Those around it too. */
  readonly lines: readonly Line[];
}

const MAX_KEPT = { families: 30, kindsInFamily: 20, alike: 3 };
const CAUSE_LINES = 3;
const CAUSE = /(?:^E {2,}|\b\w*(?:Error|Exception)\b|\berror\b|\bpanic|^\s*[Ee]xpected\b).*/;
/** An exception's class, or a compiler's code. */
const FAMILY = /\b\w+(?:Error|Exception)\b|\b[A-Z]+\d{3,}\b/;
/** Numbers, and quoted values. A quoted sentence is the message itself. */
const VALUE = /\d+|(['"`])[^\s'"`]*\1/g;

export class Failures {
  /** By family, and then by message. Each failure has its most telling lines first. */
  readonly #families = new Map<string, Map<string, Line[][]>>();

  add({ start, isTitled, lines }: Failure): void {
    const body = lines.filter(({ number, text }) => number >= start + Number(isTitled) && /\w/.test(text));
    const at = Math.max(
      0,
      body.findIndex(({ text }) => CAUSE.test(text)),
    );
    const cause = body.slice(at, at + CAUSE_LINES);
    // YAML, which TAP uses, puts a long message on the next line.
    const said = cause.find(({ text }) => !/: [|>]-?$/.test(text))?.text ?? '';
    const kind = (CAUSE.exec(said)?.[0] ?? said).replace(VALUE, '');
    const family = FAMILY.exec(body.map(({ text }) => text).join('\n'))?.[0] ?? '';

    if (!this.#families.has(family) && this.#families.size < MAX_KEPT.families) this.#families.set(family, new Map());
    const kinds = this.#families.get(family);
    if (kinds && !kinds.has(kind) && kinds.size < MAX_KEPT.kindsInFamily) kinds.set(kind, []);
    const alike = kinds?.get(kind);
    const title = lines.filter(({ number }) => number === start);
    const before = lines.filter(({ number }) => number < start);
    if (alike && alike.length < MAX_KEPT.alike)
      alike.push([...new Set([...title, ...cause, ...lines.slice(before.length), ...before])]);
  }

  /** The first failure of each kind, with the families taking turns, and then the others. */
  ordered(): { firsts: Line[][]; repeats: Line[][] } {
    const kinds = inTurns([...this.#families.values()].map((family) => [...family.values()]));
    return {
      firsts: kinds.flatMap((alike) => alike.slice(0, 1)),
      repeats: inTurns(kinds.map((alike) => alike.slice(1))),
    };
  }
}

/** The first item of each list, then the second of each, and so on. */
function inTurns<Item>(lists: readonly (readonly Item[])[]): Item[] {
  const placed = lists.flatMap((list) => list.map((item, turn) => ({ item, turn })));
  return placed.sort((a, b) => a.turn - b.turn).map(({ item }) => item);
}
