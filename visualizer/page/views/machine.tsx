// One of the app's own machines, with the loops that it has started.
import { type ReactNode, useState } from 'react';
import { eventName, labelOf } from '../../chart/graph.js';
import type { ShownMachine } from '../../protocol.js';
import { Diagram } from '../chart/diagram.js';
import type { DrawnState } from '../chart/drawing.js';
import type { StateLook } from '../chart/state.js';
import { useDrawing } from '../chart/use-drawing.js';
import type { Choice } from '../choice.js';
import { statusOf } from '../format.js';
import { Icon, IconButton } from '../parts/icon.js';
import { JsonTree } from '../parts/json-tree.js';
import { toneOf } from '../tone.js';

export function MachineList({ choice: { server, subject, choose } }: { choice: Choice }): ReactNode {
  if (!server.machines?.length) return null;
  return (
    <section className="actors" aria-label="Machines">
      <header>
        <h2>Machines</h2>
      </header>
      <div className="scroll">
        {server.machines.map(({ id, name, depth, status, at }) => (
          <button
            type="button"
            key={id}
            className="machine"
            title={at}
            aria-current={id === subject.machine || undefined}
            onClick={() => choose({ machine: id })}
          >
            {depth > 0 && <Icon name="child" />}
            <i className="dot" data-tone={toneOf(status)} />
            <b>{name}</b>
            <span className="gist">{at}</span>
          </button>
        ))}
      </div>
    </section>
  );
}

export function MachineView({ choice, machine }: { choice: Choice; machine: ShownMachine }): ReactNode {
  const { name, status, graph, moves, error } = machine;
  /** Unset, the page follows the machine. */
  const [place, setPlace] = useState<number>();
  const [isLarge, setLarge] = useState(false);
  /** The state whose loops are listed, since it has started several. */
  const [asked, setAsked] = useState<string>();
  const drawing = useDrawing(JSON.stringify(graph), () => graph);
  const move = moves.find(({ number }) => number === place) ?? moves.at(-1);
  const visits = new Map(machine.visits);
  const children = machine.children.flatMap(({ kind, id, state }) => {
    const run = kind === 'run' && choice.runs.find((candidate) => candidate.id === id);
    const inner = kind === 'machine' && choice.server.machines?.find((candidate) => candidate.id === id);
    const shown = run
      ? { name: run.loop, status: statusOf(run), gist: run.input }
      : inner && { ...inner, gist: inner.at };
    return shown ? { ...shown, key: `${kind} ${id}`, state, open: () => choice.choose({ [kind]: id }) } : [];
  });

  function lookOf({ id, kind }: DrawnState): StateLook {
    const own = children.filter(({ state }) => state === id);
    const child = own.at(-1);
    const only = own.length === 1 ? child : undefined;
    const list = { does: `choose one of its ${own.length} loops and machines`, act: () => setAsked(id) };
    const active = move?.active.includes(id) ?? false;
    return {
      tone: child
        ? child.status === 'waiting'
          ? 'wait'
          : 'child'
        : kind === 'final'
          ? 'action'
          : visits.has(id)
            ? 'model'
            : 'plain',
      active,
      visits: visits.get(id) ?? 0,
      note: child && `↳ ${only ? only.name.slice(0, 14) : `${own.length} inside`}`,
      click: only ? { does: `open ${only.name}`, act: only.open } : child && list,
    };
  }

  const arrowsOf = (pairs: readonly (readonly string[])[] = []) =>
    drawing?.arrows.filter((arrow) => pairs.some(([from, to]) => from === arrow.from && to === arrow.to)) ?? [];
  const trail = {
    taken: new Set(arrowsOf(moves.flatMap(({ arrows }) => arrows))),
    last: move && { cause: move.cause, arrows: arrowsOf(move.arrows) },
  };
  return (
    <main className="host">
      <section className="chart" aria-label="Statechart" data-tone="model" data-large={isLarge || undefined}>
        <header>
          <h2>{name}</h2>
          <span className="pill" data-tone={toneOf(status)}>
            {status}
          </span>
          {graph.isParallel && <span className="tag">parallel</span>}
          <span className="hint">Click a state that runs a loop to open it</span>
          <IconButton
            name="enlarge"
            label={isLarge ? 'Shrink the chart' : 'Enlarge the chart'}
            onClick={() => setLarge(!isLarge)}
          />
        </header>
        {drawing && (
          <Diagram
            drawing={drawing}
            trail={trail}
            title={`${name} is in ${machine.at}`}
            isLive={status === 'active' && place === undefined}
            lookOf={lookOf}
          />
        )}
        {asked && (
          <fieldset className="invoked" aria-label="Loops of the state">
            Open:
            {children
              .filter(({ state }) => state === asked)
              .map((child) => (
                <button type="button" key={child.key} title={child.gist} onClick={child.open}>
                  {child.name} <span className="faint">{child.status}</span>
                </button>
              ))}
          </fieldset>
        )}
        {graph.interrupts.length > 0 && (
          <p className="faint">
            From any state:{' '}
            {graph.interrupts
              .map((arrow) => `${labelOf(arrow)} → ${graph.states.find(({ id }) => id === arrow.to)?.name}`)
              .join('; ')}
          </p>
        )}
      </section>
      <aside className="inspector panel">
        <div className="scroll">
          {error && (
            <p className="callout" data-tone="fault">
              {error}
            </p>
          )}
          <section>
            <h3>Loops and machines in it</h3>
            {children.length === 0 && <p className="faint">None yet.</p>}
            {children.map((child) => (
              <button type="button" key={child.key} className="option" onClick={child.open}>
                <b>{child.name}</b>
                <span className="gist">{child.gist}</span>
                <span className="pill" data-tone={toneOf(child.status)}>
                  {child.status}
                </span>
              </button>
            ))}
          </section>
          <section>
            <h3>Context now</h3>
            <JsonTree value={machine.context} />
          </section>
          <section>
            <h3>Events, the latest first</h3>
            {moves.toReversed().map(({ number, cause, at }, index) => (
              <button
                type="button"
                key={number}
                className="option"
                aria-current={number === move?.number || undefined}
                onClick={() => setPlace(index === 0 ? undefined : number)}
              >
                <code title={cause}>{eventName(cause)}</code>
                <span className="spacer" />
                <time>{new Date(at).toLocaleTimeString()}</time>
              </button>
            ))}
          </section>
        </div>
      </aside>
    </main>
  );
}
