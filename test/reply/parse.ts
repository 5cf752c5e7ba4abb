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
export function parse(text, sizes = [Infinity]) {
  const streamed = new Map();
  const pieces = [];
  let resets = 0;
  const hear = (name, piece, action) => {
    streamed.set(name, (streamed.get(name) ?? '') + piece);
    pieces.push({ name, piece, action });
  };
  const parser = createReplyParser(NONCE, {
    field: (action, key, piece) => hear(key, piece, action),
    block: (tag, piece) => hear(`<${tag}>`, piece, undefined),
    reset: () => {
      streamed.clear();
      resets++;
    },
  });
  for (const chunk of chunks(text, sizes)) parser.push(chunk);
  const result = parser.end();
  return { result, streamed: Object.fromEntries(streamed), pieces, resets };
}
