// Small models copy the prompt's markers into what they write, and often get a part of them wrong.

/** The tags of the prompt's own sections and of the answer's block. */
const TAGS = 'FINAL_ANSWER USER_QUERY USER_MESSAGE RESULT MEMORY SUMMARY NOTE DATA FORGE TIMELINE'.split(' ');
const KNOWN_TAG = new RegExp(`^(?:END_)?(?:${TAGS.join('|')})(?:_|$)`);
/** No table or HTML page has these words, so they need less of a marker's punctuation to be taken for one. */
const UNMISTAKABLE_TAG = /^(?:END_)?FINAL_ANSWER(?:_|$)/;

/** A nonce of eight characters that is copied with one slip still has this many right at one end. */
const NONCE_PART_CHARS = 4;

/**
 * Matches a known tag, or as much of one as has arrived. No other word is held back unless a marker's punctuation comes
 * before it.
 */
const TAG_OR_ITS_START = TAGS.map((tag) => [...tag].reduceRight((rest, letter) => `${letter}(?:${rest}|$)`, '')).join(
  '|',
);
const MAY_START = new RegExp(String.raw`[\r\n<|${TAGS.map((tag) => tag[0]).join('')}]`);
/**
 * Text that may be a marker: the line break before it, its opening punctuation, its word, its closing punctuation and
 * the space after it. Every start of a match also matches, so a match that ends before the text does is final.
 */
const CANDIDATE = new RegExp(
  String.raw`(?=${MAY_START.source})(\r?\n?)(?:(<\/? ?\|?\/?|\|\/?|(?=${TAG_OR_ITS_START}))(?:(\w{1,120})( ?\|>?|>)?( {0,8}\r?\n?))?)?`,
  'g',
);

const CANDIDATE_AT_END = new RegExp(`${CANDIDATE.source}$`);
/** No match of `CANDIDATE` has more characters. */
const LONGEST_CANDIDATE = 140;
/** Every marker that lacks the nonce has one of these. */
const MARKER_SIGN = /<\/? ?\||\|>|FINAL_ANSWER/;

/**
 * Removes markers from a text that arrives in pieces. A marker with the run's nonce is removed wherever it is, even if
 * its punctuation is broken. One with another nonce, or none, is removed only at the start or the end of a line, since
 * inside a sentence it is a quotation.
 */
export class MarkerFilter {
  readonly #nonce: string;
  /** The end of the text so far, while it may still turn out to be a marker. */
  #held = '';
  #atLineStart = true;
  #atStart = true;

  constructor(nonce: string) {
    this.#nonce = nonce;
  }

  /** Returns the text that is now known to be free of markers. */
  push(piece: string, isLast = false): string {
    const text = this.#held + piece;
    this.#held = '';
    if (!mayHoldMarker(text, this.#nonce)) {
      // Nearly all text takes this way: it has no marker, and only its end may begin one.
      const ending = isLast ? '' : text.slice(-LONGEST_CANDIDATE);
      const start = MAY_START.test(ending) ? ending.search(CANDIDATE_AT_END) : -1;
      if (start < 0) return this.#pass(text);
      this.#held = ending.slice(start);
      return this.#pass(text.slice(0, text.length - this.#held.length));
    }

    let kept = '';
    let from = 0;
    CANDIDATE.lastIndex = 0;
    for (let match = CANDIDATE.exec(text); match; match = CANDIDATE.exec(text)) {
      const [whole, lineBreak = '', opener = '', word = '', closer = '', space = ''] = match;
      const end = match.index + whole.length;
      kept += this.#pass(text.slice(from, match.index));
      from = match.index;
      if (end === text.length && !isLast) {
        this.#held = text.slice(from);
        return kept;
      }
      const startsLine = this.#atLineStart || lineBreak !== '';
      const endsLine = space.endsWith('\n') || end === text.length;
      const isMarker =
        holdsMarker(word, this.#nonce) ||
        ((startsLine || endsLine || resemblesNonce(word, this.#nonce)) &&
          looksLikeMarker(opener, word, closer, end === text.length));
      if (isMarker) {
        // A marker on its own line takes one of the two line breaks with it. The other may precede the next marker.
        const breakAfter = startsLine && endsLine && this.#atStart ? '' : space.replace(/^ +/, '');
        if (!endsLine) kept += this.#pass(lineBreak);
        from = end - (startsLine || endsLine ? breakAfter : space).length;
        CANDIDATE.lastIndex = from;
      } else {
        CANDIDATE.lastIndex = from + 1;
      }
    }
    return kept + this.#pass(text.slice(from));
  }

  #pass(text: string): string {
    if (text) {
      this.#atStart = false;
      this.#atLineStart = text.endsWith('\n');
    }
    return text;
  }
}

export function withoutMarkers(text: string, nonce: string): string {
  return mayHoldMarker(text, nonce) ? new MarkerFilter(nonce).push(text, true) : text;
}

function mayHoldMarker(text: string, nonce: string): boolean {
  return MARKER_SIGN.test(text) || holdsMarker(text, nonce);
}

/** Whether the text has a marker with this nonce, whole or broken. */
export function holdsMarker(text: string, nonce: string): boolean {
  return text.includes(`_${nonce}`);
}

/** Whether the word ends in the nonce, copied with a slip. */
function resemblesNonce(word: string, nonce: string): boolean {
  const written = word.slice(word.lastIndexOf('_') + 1);
  return written.startsWith(nonce.slice(0, NONCE_PART_CHARS)) || written.endsWith(nonce.slice(-NONCE_PART_CHARS));
}

function looksLikeMarker(opener: string, word: string, closer: string, endsText: boolean): boolean {
  const hasWholeOpener = opener.includes('<') && opener.includes('|');
  if (UNMISTAKABLE_TAG.test(word)) return opener !== '' || closer !== '';
  if (KNOWN_TAG.test(word)) return hasWholeOpener || closer.endsWith('|>');
  const isCutOff = endsText && word !== '' && closer === '';
  return hasWholeOpener && isCutOff && TAGS.some((tag) => tag.startsWith(word));
}
