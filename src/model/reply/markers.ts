import type { Cursor, Reading } from './cursor.js';

export interface BlockOpener {
  readonly kind: 'block';
  readonly tag: string;
  readonly nonce: string;
}

export type Marker = { readonly text: string } & (
  | BlockOpener
  | { readonly kind: 'think' | 'thinkEnd' | 'cutOff' | 'text' }
);

/** Text up to where a marker could start. */
export const UNMARKED = /[^<[◁]*/y;

const CANDIDATE = /[<[◁](?:[\w|/:{}$.-]{1,160}[>\]▷]?)?/y;
const THINK = /^(?:<(?:\w+:)?(?:think|thinking|thought|reasoning)>|◁think▷)$/i;
// Each `<|channel|>` of the harmony format starts a new message, and only the last is the reply.
const THINK_END = /^(?:<\/(?:\w+:)?(?:think|thinking|thought|reasoning)>|◁\/think▷|<\|?channel\|>)$/i;
const BLOCK = /^<\|([\w.-]+)_([^_|]+)\|>$/;
const HALF_MARKER = /^<\|(?:[A-Z][\w.-]*\|?)?$/;
/**
 * Matches a block's tag, but not a chat control token such as `<|im_end|>` or `<|END_OF_TURN_TOKEN|>`. It decides when
 * the nonce isn't the run's.
 */
const TAG = /^(?!(?:START|END)(?:_|$))[A-Z][A-Z\d_]*$/;

/**
 * Consumes the marker that starts here or, if none does, one character.
 *
 * A model's thinking is anything in `<think>`, `<thinking>`, `<thought>`, `<reasoning>`, `[THINK]` or `◁think▷`, and
 * everything before a closing tag that has no opener. Inside a JSON string or a block, these tags are ordinary text.
 */
export function* readMarker(cursor: Cursor, nonce: string): Reading<Marker> {
  const text = yield* cursor.peek(CANDIDATE);
  const isCutOff = cursor.endsAfter(text.length) && HALF_MARKER.test(text);
  const marker: Marker = isCutOff ? { kind: 'cutOff', text } : classify(text, nonce);
  cursor.skip(marker.text.length);
  return marker;
}

function classify(text: string, runNonce: string): Marker {
  if (text.length < 7) return { kind: 'text', text: text.charAt(0) };
  // `[THINK]` and `[/THINK]` count only in capitals, since otherwise they are ordinary prose.
  if (text === '[THINK]' || THINK.test(text)) return { kind: 'think', text };
  if (text === '[/THINK]' || THINK_END.test(text)) return { kind: 'thinkEnd', text };
  const [, tag, nonce] = BLOCK.exec(text) ?? [];
  if (!tag || !nonce) return { kind: 'text', text: text.charAt(0) };
  const opens = !tag.endsWith('_END') && (nonce === runNonce || TAG.test(tag));
  return opens ? { kind: 'block', text, tag, nonce } : { kind: 'text', text };
}

/** Skips to the end of a thinking section, and tells whether it had one. */
export function* skipThinking(cursor: Cursor, nonce: string): Reading<boolean> {
  while (yield* cursor.readWhile(UNMARKED)) {
    if ((yield* readMarker(cursor, nonce)).kind === 'thinkEnd') return true;
  }
  return false;
}
