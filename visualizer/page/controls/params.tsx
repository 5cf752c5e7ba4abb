import type { ReactNode } from 'react';
import { isJsonObject, type Json } from '../../../machines/json.js';
import { visibleJson, visibleText } from '../format.js';

/** What a person is asked to approve, with nothing folded or cut. Each value has a box, so none can pose as another. */
export function Params({ value }: { value: Json }): ReactNode {
  const entries = isJsonObject(value) || Array.isArray(value) ? Object.entries(value) : [];
  if (entries.length === 0) {
    const isText = typeof value === 'string' && value !== '';
    return <pre className="text">{isText ? visibleText(value) : visibleJson(value)}</pre>;
  }
  return (
    <dl className="params">
      {entries.map(([name, item]) => (
        <div key={name}>
          <dt>{visibleText(name)}</dt>
          <dd>
            <Params value={item} />
          </dd>
        </div>
      ))}
    </dl>
  );
}
