import type { ReactNode } from 'react';
import type { Json, JsonObject } from '../../../machines/json.js';
import { visibleJson } from '../format.js';
import { Paged } from '../parts/fold.js';
import { JsonTree } from '../parts/json-tree.js';
import { CopyButton, Text } from '../parts/text.js';
import { changesBetween } from '../replay/changes.js';
import { contextAt, type Frame } from '../replay/replay.js';
import { nameActor } from '../replay/twins.js';
import type { View } from '../view.js';

const SHOWN_CHANGES = 12;
const VALUE_CHARS = 160;

export function VarsPanel({ view: { frame, context } }: { view: View }): ReactNode {
  const { vars, options, timeline } = context;
  const { actor, number, frames } = frame.turn;
  // Until an op of this turn has applied, the latest changes are those of the turn before.
  const hasActed = frames.some(({ index, step }) => index <= frame.index && step.cause.startsWith('op.'));
  const marked = (!hasActed && actor.turns.get(number - 1)) || frame.turn;
  const before = contextAt(marked.frames[0] as Frame).vars;
  const changed = new Set(Object.keys(vars).filter((key) => changesBetween(before[key], vars[key]).length > 0));
  return (
    <div className="scroll">
      <header>
        <h2>Vars of {nameActor(actor)}</h2>
        {changed.size > 0 && (
          <span
            className="growth"
            data-changed
          >{`${changed.size} changed ${marked === frame.turn ? 'this turn' : marked.number === 0 ? 'at the start' : `in turn ${marked.number}`}`}</span>
        )}
        <span className="spacer" />
        <CopyButton label="Copy the vars as JSON" text={() => JSON.stringify(vars, null, 2)} />
      </header>
      {Object.keys(vars).length > 0 ? (
        <JsonTree value={vars} changed={changed} />
      ) : (
        <p className="faint">It has none.</p>
      )}
      <section>
        <h3>Also in its context</h3>
        <JsonTree value={{ options, timeline, settings: context.run.settings }} open={0} />
      </section>
    </div>
  );
}

export function VarChanges({ before, after }: { before: JsonObject; after: JsonObject }): ReactNode {
  const changes = changesBetween(before, after);
  if (changes.length === 0) return <p className="faint">None.</p>;
  const shown = (value: Json | undefined): ReactNode => <Text text={visibleJson(value)} limit={VALUE_CHARS} />;
  return (
    <div className="changes">
      <Paged items={changes} size={SHOWN_CHANGES}>
        {(change) => (
          <div key={change.path}>
            <span className="json-key">{change.path}</span>
            {change.before !== undefined && <del>{shown(change.before)}</del>}
            {change.after !== undefined && <ins>{shown(change.after)}</ins>}
          </div>
        )}
      </Paged>
    </div>
  );
}
