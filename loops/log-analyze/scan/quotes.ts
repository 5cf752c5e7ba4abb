// Masking is slow, so the scan keeps its examples as they are, and masks the few that it shows.
import { Secrets } from 'loopchart';
import { detached, EXCERPT_LENGTH, excerpt } from '../log.js';
import { type Entry, gistOf } from '../read/entry.js';
import { shapeOf } from './shape.js';

/** Well over what is shown, so that a secret at the edge of that is still recognized. */
const KEPT_LENGTH = 1200;
const KEPT_GIST_LENGTH = 400;

/** An example of something, not yet fit to be shown. */
export interface Sample {
  readonly file: number;
  readonly line: number;
  readonly text: string;
  /** The place in `text` that matters most. */
  readonly at: number;
  readonly gist: string;
  readonly cause: string;
  readonly source: string | undefined;
  readonly isUncaught: boolean;
}

export function sampleOf(entry: Entry, at = focusOf(entry)): Sample {
  const { file, text, source, isUncaught = false } = entry;
  const earliest = Math.min(at - KEPT_LENGTH / 2, text.length - KEPT_LENGTH);
  // A cut within a token could part a secret from the name that marks it.
  const start = earliest <= 0 ? 0 : earliest + Math.max(0, text.slice(earliest, at).search(/[\s"&,<]/));
  return {
    file,
    line: entry.line + breaksIn(text, start),
    text: detached(text.slice(start, start + KEPT_LENGTH)),
    at: at - start,
    gist: detached(gistOf(entry).slice(0, KEPT_GIST_LENGTH)),
    cause: detached(entry.cause?.slice(0, KEPT_GIST_LENGTH) ?? ''),
    source: source && detached(source),
    isUncaught,
  };
}

function focusOf({ text, message, request, status, source }: Entry): number {
  if (text.length <= EXCERPT_LENGTH) return 0;
  const target = status ? request?.slice(request.indexOf(' ') + 1) : undefined;
  const places = [target, message.trim(), source].map((part) => (part ? text.indexOf(part.slice(0, 20)) : -1));
  return places.find((place) => place >= 0) ?? 0;
}

function breaksIn(text: string, end: number): number {
  return end === 0 ? 0 : text.slice(0, end).split('\n').length - 1;
}

/** Shows samples without their secrets. A secret that one sample names is also masked in those shown after it. */
export class Quotes {
  readonly #secrets = new Secrets();
  readonly #names: readonly string[];

  constructor(fileNames: readonly string[]) {
    this.#names = fileNames;
  }

  placeOf({ file, line }: Pick<Sample, 'file' | 'line'>): { file?: string; line: number } {
    return this.#names.length > 1 ? { file: this.#names[file], line } : { line };
  }

  evidenceOf({ file, line, text, at }: Sample): { evidence: string; file?: string; line: number } {
    const masked = this.masked(text);
    const focus = at === 0 ? 0 : this.#secrets.maskInPassing(text.slice(0, at)).length;
    const evidence = excerpt(masked, focus).trim();
    return { evidence, ...this.placeOf({ file, line: line + breaksIn(masked, masked.indexOf(evidence)) }) };
  }

  /** From the masked text: a shape with `#` for its digits would still give most of a secret away. */
  patternOf({ gist }: Pick<Sample, 'gist'>): string {
    return shapeOf(this.masked(gist));
  }

  masked(text: string): string {
    return this.#secrets.learn(text).maskInPassing(text);
  }
}
