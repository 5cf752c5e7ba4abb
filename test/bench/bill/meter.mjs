// What a provider would charge, in units of one input token.
import { createHash } from 'node:crypto';
import { encode } from 'gpt-tokenizer/encoding/o200k_base';

const PRICE = { cached: 0.1, written: 1.25, output: 5 };
const MIN_CACHED = 1_024;
const CACHE_STEP = 128;

export class Meter {
  bill = 0;
  #prefixes = new Set();
  #encoded = new Map();

  /** `blocks` are a prompt's `{ text, isMarked }` in order. Any prefix of an earlier prompt is cached. */
  chargeAutomatic(blocks, reply) {
    const tokens = blocks.flatMap(({ text }) => this.#encode(text));
    const hash = createHash('sha1');
    let cached = 0;
    for (let end = CACHE_STEP; end <= tokens.length; end += CACHE_STEP) {
      const prefix = hash
        .update(`${tokens.slice(end - CACHE_STEP, end)};`)
        .copy()
        .digest('base64');
      if (end >= MIN_CACHED && this.#prefixes.has(prefix)) cached = end;
      this.#prefixes.add(prefix);
    }
    return this.#charge({ input: tokens.length, cached, written: 0 }, reply);
  }

  /** Only a prefix that ends at a mark is written. It is read by a later prompt that has a mark there or further on. */
  chargeOnRequest(blocks, reply) {
    const hash = createHash('sha1');
    let [input, found, cached, marked] = [0, 0, 0, 0];
    for (const { text, isMarked } of blocks) {
      input += this.#encode(text).length;
      const prefix = hash.update(text).copy().digest('base64');
      if (this.#prefixes.has(prefix)) found = input;
      if (!isMarked || input < MIN_CACHED) continue;
      this.#prefixes.add(prefix);
      [cached, marked] = [found, input];
    }
    return this.#charge({ input, cached, written: marked - cached }, reply);
  }

  #charge({ input, cached, written }, reply) {
    const output = this.#encode(reply).length;
    this.bill += input - cached - written + cached * PRICE.cached + written * PRICE.written + output * PRICE.output;
    return { input, cached, written, output };
  }

  #encode(text) {
    if (!this.#encoded.has(text)) this.#encoded.set(text, encode(text, { disallowedSpecial: new Set() }));
    return this.#encoded.get(text);
  }
}
