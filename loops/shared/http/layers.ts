// Traffic nests its encodings: JSON in a form, a URL in a URL, JSON in JSON in HTML.

export interface Layer {
  readonly text: string;
  /** Where a place in this layer is in the original. */
  origin(index: number): number;
}

const MAX_DEPTH = 3;
const ESCAPE =
  /%[0-7][\da-f]|%[c-f][\da-f](?:%[89ab][\da-f]){1,3}|\\(?:u[\da-f]{4}|x[\da-f]{2}|["'\\/nrt])|&(?:quot|amp|apos|lt|gt|#\d{1,5}|#x[\da-f]{1,4});/gi;
const NAMED: Readonly<Record<string, string>> = {
  n: '\n',
  r: '\r',
  t: '\t',
  quot: '"',
  amp: '&',
  apos: "'",
  lt: '<',
  gt: '>',
};

/** The text as it stands, then with one level of escapes after another undone. */
export function* layersOf(text: string): Generator<Layer> {
  let layer: Layer | undefined = { text, origin: (index) => index };
  for (let depth = 0; layer; depth++) {
    yield layer;
    layer = depth < MAX_DEPTH ? peel(layer) : undefined;
  }
}

function peel(outer: Layer): Layer | undefined {
  // From `ends[n]` on, the decoded text is `shifts[n]` characters ahead of the outer one.
  const ends = [0];
  const shifts = [0];
  let shift = 0;
  const text = outer.text.replace(ESCAPE, (sequence: string, at: number) => {
    const character = decode(sequence);
    shift += sequence.length - character.length;
    ends.push(at + sequence.length - shift);
    shifts.push(shift);
    return character;
  });
  if (shift === 0) return undefined;
  const origin = (index: number): number => {
    let low = 0;
    for (let high = ends.length; high - low > 1; ) {
      const middle = (low + high) >> 1;
      if ((ends[middle] as number) <= index) low = middle;
      else high = middle;
    }
    return outer.origin(index + (shifts[low] as number));
  };
  return { text, origin };
}

function decode(sequence: string): string {
  if (sequence.startsWith('%')) return percentDecoded(sequence);
  const body = sequence.slice(1).replace(';', '');
  if (/^#\d/.test(body)) return String.fromCharCode(Number(body.slice(1)));
  if (/^#?[ux]/i.test(body)) return String.fromCharCode(Number.parseInt(body.replace(/^#?./, ''), 16));
  return NAMED[body] ?? body;
}

/** Text that isn't valid percent-encoding stands for itself. */
export function percentDecoded(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
