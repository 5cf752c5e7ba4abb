import { createReplyParser } from '../../src/model/reply/parser.js';

export const NONCE = 'k3Xa9';
export const open = (tag = 'FINAL_ANSWER', nonce = NONCE) => `<|${tag}_${nonce}|>`;
export const close = (tag = 'FINAL_ANSWER', nonce = NONCE) => `<|${tag}_END_${nonce}|>`;
export const block = (text, tag = 'FINAL_ANSWER', nonce = NONCE) =>
  `${open(tag, nonce)}\n${text}\n${close(tag, nonce)}`;

/** Cuts by UTF-16 unit, so surrogate pairs are split too. The sizes repeat. */
export function* chunks(text, sizes) {
  for (let at = 0, turn = 0; at < text.length; turn++) {
    const size = sizes[turn % sizes.length];
    yield text.slice(at, at + size);
    at += size;
  }
}

/** The result, what stands of the streams after any resets, and every piece as it came. */
export function feed(parser, text, sizes = [Infinity]) {
  const heard = [...chunks(text, sizes)].flatMap((chunk) => parser.push(chunk));
  const { result, pieces: last } = parser.end();
  const streamed = new Map();
  const pieces = [];
  let resets = 0;
  for (const piece of heard.concat(last)) {
    if (piece === 'reset') {
      if (streamed.size > 0) resets++;
      streamed.clear();
      continue;
    }
    const { place, text: added } = piece;
    const name = place.tag ? `<${place.tag}>` : (place.key ?? place);
    streamed.set(name, (streamed.get(name) ?? '') + added);
    pieces.push({ name, piece: added, action: place.action });
  }
  return { result, streamed: Object.fromEntries(streamed), pieces, resets };
}

/** For a reply of one call: its result is that call, with its blocks by tag. */
export function parse(text, sizes) {
  const { result, ...heard } = feed(createReplyParser(NONCE), text, sizes);
  if (!result.ok || result.calls.length > 1) return { result, ...heard };
  const blocks = Object.fromEntries(result.blocks.map(({ tag, text: content }) => [tag, content]));
  return { result: { ok: true, ...result.calls[0], blocks }, ...heard };
}
