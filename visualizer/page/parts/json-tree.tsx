import type { ReactNode } from 'react';
import { plural, visibleJson } from '../format.js';
import { Fold, Paged } from './fold.js';
import { Text } from './text.js';

const SHOWN_ENTRIES = 50;
const INLINE_CHARS = 60;
const SHOWN_CHARS = 400;

type Props = { value: unknown; open?: number; changed?: ReadonlySet<string> };

/** `open` is the number of levels that start unfolded, and `changed` the top keys to mark. */
export function JsonTree({ value, open = 1, changed }: Props): ReactNode {
  if (typeof value !== 'object' || value === null) return <Leaf value={value} />;
  const entries = Object.entries(value);
  if (entries.length === 0) return <Leaf value={value} />;
  return (
    <div className="json">
      <Paged items={entries} size={SHOWN_ENTRIES}>
        {([key, item]) => (
          <div key={key} data-changed={changed?.has(key) || undefined}>
            <Member name={key} value={item} open={open} />
          </div>
        )}
      </Paged>
    </div>
  );
}

function Member({ name, value, open }: { name: string; value: unknown; open: number }): ReactNode {
  const size = typeof value === 'object' && value !== null ? Object.keys(value).length : 0;
  const key = <span className="json-key">{name}</span>;
  if (size === 0) {
    return (
      <div className="json-leaf">
        {key}
        <Leaf value={value} />
      </div>
    );
  }
  const title = (
    <>
      {key}
      <span className="faint">{plural(size, Array.isArray(value) ? 'item' : 'key')}</span>
    </>
  );
  return (
    <Fold className="json-branch" title={title} open={open > 0 && size <= 12}>
      {() => <JsonTree value={value} open={open - 1} />}
    </Fold>
  );
}

function Leaf({ value }: { value: unknown }): ReactNode {
  if (typeof value === 'string' && (value.length > INLINE_CHARS || value.includes('\n')))
    return <Text text={value} limit={SHOWN_CHARS} />;
  return (
    <span className="json-value" data-kind={typeof value}>
      {visibleJson(value)}
    </span>
  );
}
