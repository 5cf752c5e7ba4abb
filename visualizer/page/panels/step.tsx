import type { ReactNode } from 'react';
import { Fold, Paged } from '../parts/fold.js';
import { JsonTree } from '../parts/json-tree.js';
import { CopyButton } from '../parts/text.js';
import type { View } from '../view.js';

const SHOWN_EVENTS = 50;

/** One step with nothing left out: its events, and the whole context after it. */
export function StepPanel({ view: { frame, context } }: { view: View }): ReactNode {
  const { index, step, previous, events } = frame;
  const changed = new Set(step.delta.flatMap(([, [key]]) => (key === undefined ? [] : String(key))));
  return (
    <div className="scroll">
      <header>
        <h2>Step {index + 1}</h2>
        <code className="gist">
          {previous && `${previous.step.phase} → `}
          {step.phase} on {step.cause}
        </code>
        <CopyButton label="Copy the context as JSON" text={() => JSON.stringify(context, null, 2)} />
      </header>
      <section>
        <h3>Events</h3>
        <Paged items={events} size={SHOWN_EVENTS}>
          {(event) => (
            <Fold
              key={event.seq}
              className="json-branch"
              title={
                <>
                  <span className="json-key">{event.type}</span>
                  <span className="faint">#{event.seq}</span>
                </>
              }
            >
              {() => <JsonTree value={event} />}
            </Fold>
          )}
        </Paged>
      </section>
      <section>
        <h3>Context</h3>
        <JsonTree value={context} open={0} changed={changed} />
      </section>
    </div>
  );
}
