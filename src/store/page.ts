import { noSuchPage, type Page } from './store.js';

/** One page of those of `items` that pass `test`. */
export function takePage<Item extends { readonly id: string }>(
  items: readonly Item[],
  { prefix = '', limit, after }: Page,
  test: (item: Item) => boolean = () => true,
): Item[] {
  const start = after === undefined ? 0 : items.findIndex(({ id }) => id === after) + 1;
  if (after !== undefined && start === 0) throw noSuchPage(after);
  return items.filter((item, index) => index >= start && item.id.startsWith(prefix) && test(item)).slice(0, limit);
}
