import { type ReactNode, useState } from 'react';

type Props = { title: ReactNode; open?: boolean; className?: string; children: () => ReactNode };

/** What is folded away isn't drawn at all. `open` holds until the user has chosen. */
export function Fold({ title, open = false, className = 'fold', children }: Props): ReactNode {
  const [chosen, setChosen] = useState<boolean>();
  const isOpen = chosen ?? open;
  return (
    <div className={className}>
      <button type="button" className="fold-title" aria-expanded={isOpen} onClick={() => setChosen(!isOpen)}>
        {title}
      </button>
      {isOpen && <div className="fold-body">{children()}</div>}
    </div>
  );
}

type PagedProps<Item> = { items: readonly Item[]; size: number; children(item: Item, index: number): ReactNode };

/** The first `size` items, and as many again on request. */
export function Paged<Item>({ items, size, children }: PagedProps<Item>): ReactNode {
  const [shown, setShown] = useState(size);
  return (
    <>
      {items.slice(0, shown).map(children)}
      {items.length > shown && (
        <button type="button" className="more" onClick={() => setShown(shown * 2)}>
          {(items.length - shown).toLocaleString('en')} more
        </button>
      )}
    </>
  );
}
