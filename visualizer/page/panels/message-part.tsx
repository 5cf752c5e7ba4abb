import type { ReactNode } from 'react';
import { count } from '../format.js';
import { Paged } from '../parts/fold.js';
import { Text } from '../parts/text.js';
import { markLines, type Part } from '../replay/sections.js';

const SHOWN_LINES = 400;

/** With `before`, the lines that differ from it are marked. */
export function MessagePart({ part: { role, text }, before }: { part: Part; before?: string }): ReactNode {
  return (
    <div className="message">
      <div className="role">
        {role} <span className="faint">{count(text.length)}</span>
      </div>
      {before === undefined || before === text ? (
        <Text text={text} />
      ) : (
        <pre className="text">
          <Paged items={markLines(before, text)} size={SHOWN_LINES}>
            {(line, index) => {
              const Line = line.mark === 'added' ? 'ins' : line.mark === 'removed' ? 'del' : 'span';
              return <Line key={index}>{`${line.text}\n`}</Line>;
            }}
          </Paged>
        </pre>
      )}
    </div>
  );
}
