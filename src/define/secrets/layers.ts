// Decodes text one layer at a time, since traffic nests its encodings: JSON in a form, a URL in a URL, JSON in JSON in
// HTML.

export interface Layer {
  readonly text: string;
  /** Maps an index in this layer to the index in the original text. */
  origin(index: number): number;
  /**
   * Removes a shell's escapes from a piece of the original text. Only a layer that was made by removing them has this.
   */
  unquoted?(part: string): string;
}

const MAX_DEPTH = 3;
const ESCAPE =
  /%[0-7][\da-f]|%[c-f][\da-f](?:%[89ab][\da-f]){1,3}|\\(?:u[\da-f]{4}|x[\da-f]{2}|["'\\/nrt])|&(?:quot|amp|apos|lt|gt|#\d{1,5}|#x[\da-f]{1,4});/gi;
/** Browsers copy a request as a command for cmd or PowerShell. Their escapes count only in such a command. */
const SHELLS = [
  { command: /\bcurl(?:\.exe)?\s/, sign: /\^["\r\n]/, escapes: /\^[^\r\n]/g },
  {
    command: /\bInvoke-(?:WebRequest|RestMethod)\b/i,
    sign: /`["$]|\$\(\[char\]/,
    escapes: /`["$`]|\$\(\[char\]\d{1,5}\)/g,
  },
];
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

/**
 * Yields the text itself, and then the text with one level of escapes after another undone. A shell's escapes are
 * removed first.
 */
export function* decodeLayers(text: string): Generator<Layer> {
  let layer: Layer | undefined = { text, origin: (index) => index };
  let isUnquoted = false;
  for (let depth = 0; layer; depth++) {
    const unquoted: Layer | undefined = isUnquoted ? undefined : withoutShellEscapes(layer);
    isUnquoted ||= unquoted !== undefined;
    layer = unquoted ?? layer;
    yield layer;
    layer = depth < MAX_DEPTH ? peel(layer, ESCAPE, decodeEscape) : undefined;
  }
}

function withoutShellEscapes(outer: Layer): Layer | undefined {
  const shell = SHELLS.find(({ command, sign }) => sign.test(outer.text) && command.test(outer.text));
  const layer = shell && peel(outer, shell.escapes, decodeShell);
  return layer && { ...layer, unquoted: (part) => part.replace(shell.escapes, decodeShell) };
}

function peel(outer: Layer, escapes: RegExp, decode: (sequence: string) => string): Layer | undefined {
  // From `ends[n]` on, the decoded text is `shifts[n]` characters ahead of the outer one.
  const ends = [0];
  const shifts = [0];
  let shift = 0;
  const text = outer.text.replace(escapes, (sequence: string, at: number) => {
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

function decodeShell(sequence: string): string {
  return sequence.length === 2 ? sequence.charAt(1) : String.fromCharCode(Number(sequence.replace(/\D/g, '')));
}

function decodeEscape(sequence: string): string {
  if (sequence.startsWith('%')) return decodePercents(sequence);
  const body = sequence.slice(1).replace(';', '');
  if (/^#\d/.test(body)) return String.fromCharCode(Number(body.slice(1)));
  if (/^#?[ux]/i.test(body)) return String.fromCharCode(Number.parseInt(body.replace(/^#?./, ''), 16));
  return NAMED[body] ?? body;
}

/** Decodes percent-encoding, and returns the text unchanged if it isn't valid. */
export function decodePercents(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
