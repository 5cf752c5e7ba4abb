/** How many of these items, which are in the order of their frames, have happened by the frame `cursor`. */
export function countUpTo(items: readonly { readonly index: number }[], cursor: number): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((items[middle]?.index ?? 0) <= cursor) low = middle + 1;
    else high = middle;
  }
  return low;
}

export function lastUpTo<Item extends { readonly index: number }>(
  items: readonly Item[],
  cursor: number,
): Item | undefined {
  return items[countUpTo(items, cursor) - 1];
}
