import type { ModelDelta } from '../../define/model.js';

export type OnDelta = (delta: ModelDelta) => void;

/**
 * Joins the deltas that have arrived together. Each delta passes a parser and every watcher, so one long delta costs
 * much less than its parts. Call `flush` before waiting for more.
 */
export class JoinedDeltas {
  readonly #onDelta: OnDelta;
  #held: Exclude<ModelDelta, { type: 'call' }> | undefined;

  constructor(onDelta: OnDelta) {
    this.#onDelta = onDelta;
  }

  readonly push: OnDelta = (delta) => {
    const held = this.#held;
    if (held && continues(held, delta)) {
      this.#held = { ...held, text: held.text + delta.text };
      return;
    }
    this.flush();
    if (delta.type === 'call') this.#onDelta(delta);
    else this.#held = delta;
  };

  flush(): void {
    const held = this.#held;
    this.#held = undefined;
    if (held) this.#onDelta(held);
  }
}

function continues<Held extends ModelDelta>(held: Held, next: ModelDelta): next is Held {
  if (next.type === 'arguments') return held.type === 'arguments' && held.call === next.call;
  return next.type === held.type && !(next.type === 'text' && next.restarts);
}
