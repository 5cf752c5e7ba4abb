// Sends JSON of any size through a store's `publish`, by cutting it into pieces.
import { lru } from 'tiny-lru';
import { randomId } from '../../states/work/run-start.js';
import { MAX_MESSAGE_BYTES, type Store } from '../../store/store.js';

/** In a JSON string, a character of JSON text takes three bytes at most. The rest is room for the envelope. */
const PIECE_CHARS = MAX_MESSAGE_BYTES / 3 - 50;
const MAX_UNFINISHED = 100;

type Piece = [id: string, index: number, count: number, text: string];

/** Publishes a message, and never rejects. Messages can be lost anyway, so whoever needs one asks again. */
export async function send(store: Store, key: string, message: unknown): Promise<void> {
  const json = JSON.stringify(message);
  const count = Math.ceil(json.length / PIECE_CHARS);
  const id = count > 1 ? randomId(8) : '';
  await Promise.allSettled(
    Array.from({ length: count }, async (_, index) => {
      const piece: Piece = [id, index, count, json.slice(index * PIECE_CHARS, (index + 1) * PIECE_CHARS)];
      await store.publish(key, JSON.stringify(piece));
    }),
  );
}

/**
 * Makes a listener for `store.subscribe` that joins the pieces from `send`, and passes on each message that came whole.
 */
export function createReceiver<Message>(
  onMessage: (message: Message) => void,
  onChange?: () => void,
): (text?: string) => void {
  const unfinished = lru<string[]>(MAX_UNFINISHED);
  return (text) => {
    if (text === undefined) return onChange?.();
    const [id, index, count, piece] = JSON.parse(text) as Piece;
    const pieces = unfinished.get(id) ?? [];
    unfinished.delete(id);
    if (pieces.length !== index) return;
    if (pieces.push(piece) === count) onMessage(JSON.parse(pieces.join('')) as Message);
    else unfinished.set(id, pieces);
  };
}
