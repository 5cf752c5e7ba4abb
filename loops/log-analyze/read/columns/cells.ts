// The ways in which a line may be cut into columns.

/** A cell's value without its brackets, quotes or name, and where that stands in the line. */
export type Cell = { readonly value: string; readonly start: number; readonly end: number };

export type Column = (line: string) => Cell | undefined;

const MAX_COLUMNS = 16;
export const SEARCHED_LENGTH = 2000;
/** A word, or whatever stands in square brackets, such as the name of a thread. */
const SPACED = /\[(?:[^[\]]|\[[^[\]]{0,200}\]){0,200}\]|[^\s|]+/g;
const LEAD_IN = /^[\s"'[<(]*(?:\w{1,20}[=:](?=\w))?/;
const LEAD_OUT = /[\s"'\]>),:;]{0,20}$/;

function cellAt(text: string, start: number): Cell {
  const { length } = LEAD_IN.exec(text)?.[0] ?? '';
  const value = text.slice(length, length + 60).replace(LEAD_OUT, '');
  return { value, start: start + length, end: start + length + value.length };
}

function spaced(index: number): Column {
  return (line) => {
    SPACED.lastIndex = 0;
    for (let passed = 0; passed < index; passed++) if (!SPACED.test(line)) return undefined;
    const match = SPACED.exec(line);
    return match ? cellAt(match[0], match.index) : undefined;
  };
}

/** An index of -1 is the last cell. */
function delimited(delimiter: string, index: number): Column {
  return (line) => {
    let start = index < 0 ? line.lastIndexOf(delimiter) + 1 : 0;
    for (let passed = 0; passed < index && (start > 0 || passed === 0); passed++)
      start = line.indexOf(delimiter, start) + 1;
    const end = line.indexOf(delimiter, start);
    return start === 0 ? undefined : cellAt(line.slice(start, end < 0 ? undefined : end), start);
  };
}

/** Every column that these lines may have, the earliest of each kind first. */
export function columnsOf(lines: readonly string[]): Column[] {
  const indexes = Array.from({ length: MAX_COLUMNS }, (_, index) => index);
  const delimiters = ['\t', '|', ';', ','].filter((delimiter) =>
    foundInMost(lines, (line) => line.includes(delimiter)),
  );
  return [
    ...delimiters.flatMap((delimiter) => [...indexes.slice(1), -1].map((index) => delimited(delimiter, index))),
    ...indexes.map(spaced),
  ];
}

/** The share of a file's lines that may lack one of its columns, as banners and continued messages do. */
const MAX_MISSES = 0.35;

/** What `read` finds in the samples, if it finds something in most of them, and in at least two. */
export function foundInMost<Sample, Found>(
  samples: readonly Sample[],
  read: (sample: Sample) => Found | undefined,
): Found[] | undefined {
  const found: Found[] = [];
  for (const [index, sample] of samples.entries()) {
    const value = read(sample);
    if (value) found.push(value);
    else if (index + 1 - found.length > samples.length * MAX_MISSES) return undefined;
  }
  return found.length >= 2 ? found : undefined;
}
