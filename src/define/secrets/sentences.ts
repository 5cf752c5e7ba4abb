// Finds where a value without quotes ends, and the sentence around it goes on.
import { isPassword } from './names.js';

/** A shorter value keeps its punctuation, since it would be too short to be looked for elsewhere. */
const MIN_LENGTH = 4;
const PUNCTUATION = '.,;:?!"';
const OPENERS: Readonly<Record<string, string>> = { ')': '(', ']': '[', '}': '{' };
/** Dashes, curly quotes, full-width punctuation, the end of a code span, and the next pair in `a=1,b=2`. */
const BREAK = /[\u2013-\u2026\u3000-\u303f\uff01-\uff0f\uff1a-\uff20\uff5e]|`(?![\w`])|,(?=[a-z_]{2,30}=[^=])/i;
/** Chinese and Japanese put no space after a word in Latin letters. */
const UNSPACED = /[\u3040-\u30ff\u3400-\u9fff]/;
const WORD = /^\(?(?:[A-Za-z][a-z'’-]{0,15}|[A-Z]{2,5}|[^!-~]\S*|--?)[.,;:?!)]*$/;
const JOINING_WORD =
  /^\(?(?:and|but|or|so|to|for|in|on|at|with|from|as|is|was|if|when|which|that|then|it|i|the|not|does|doesn't|please|why|--?|[–—])[.,?!]?$/i;
const PARAMETER = /^[\w-]+=[^=]/;
/** No sentence is looked for after a value of more words than this. */
const MAX_WORDS = 24;

/** The length of a value that has no spaces, without the punctuation or the unspaced text that follows it. */
export function measureWord(text: string, name: string): number {
  return measureWithoutPunctuation(text.slice(0, findBreak(text)), name);
}

/** The length of a value that may have spaces, such as a header's, without the sentence that follows it. */
export function measurePhrase(text: string, name: string, mayHaveSpaces = isPassword(name)): number {
  const phrase = text.slice(0, findBreak(text)).trimEnd();
  const end = /\s/.test(phrase) && !/passphrase/i.test(name) ? findSentenceStart(phrase, mayHaveSpaces) : phrase.length;
  return measureWithoutPunctuation(phrase.slice(0, end), name);
}

function findBreak(text: string): number {
  const mark = text.slice(1).search(BREAK) + 1 || text.length;
  const script = text.slice(0, mark).search(UNSPACED);
  // If only a few Latin letters came first, as in `pass密码123`, the other script is part of the value.
  const isValueOver = script >= 6 || (script >= MIN_LENGTH && /\d/.test(text.slice(0, script)));
  return isValueOver ? script : mark;
}

function findSentenceStart(phrase: string, mayHaveSpaces: boolean): number {
  const words = phrase.split(/\s/, MAX_WORDS);
  let end = -1;
  for (const [index, word] of words.entries()) {
    end += word.length + 1;
    const next = words[index + 1];
    if (!word || next === undefined || (PARAMETER.test(next) && PARAMETER.test(phrase))) continue;
    const endsClause = /[.,;?]$/.test(word);
    if (WORD.test(word)) {
      // An ordinary word is the whole value only if it comes first. Otherwise it is a scheme, or part of a passphrase.
      if (index === 0 && word.length >= 6 && (endsClause || JOINING_WORD.test(next))) return end;
    } else if (phrase.slice(0, end).split('"').length % 2 === 1) {
      const rest = words.slice(index + 1);
      const isProse = !mayHaveSpaces || /[.?]$/.test(phrase) || rest.some((one) => JOINING_WORD.test(one));
      if (endsClause || (isProse && WORD.test(next))) return end;
    }
  }
  return phrase.length;
}

function measureWithoutPunctuation(value: string, name: string): number {
  let end = value.length;
  for (let marks = 0; marks < 8 && end > 0; marks++) {
    const last = value.charAt(end - 1);
    const opener = OPENERS[last];
    if (value.endsWith('**', end)) end -= 2;
    // Many passwords end in an exclamation mark.
    else if (last === '!' && isPassword(name)) break;
    else if (last === '"' && value.slice(0, end).split('"').length % 2 === 1) break;
    else if (PUNCTUATION.includes(last) || (opener && !isOpen(value.slice(0, end - 1), opener, last))) end--;
    else break;
  }
  return end < MIN_LENGTH ? value.length : end;
}

function isOpen(text: string, opener: string, closer: string): boolean {
  return text.includes(opener) && text.split(opener).length > text.split(closer).length;
}
