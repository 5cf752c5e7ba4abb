// A loop's flow at the scrubber's step, with the calls that it has refused by then.
import { type ReactNode, useMemo, useState } from 'react';
import type { FlowMove } from '../../../machines/flow.js';
import { nameState } from '../../../src/define/flow/flow.js';
import { findActive, findInnermost, findRefusers, findWay, toFlowGraph } from '../../chart/flow-graph.js';
import { turnName } from '../format.js';
import { Paged } from '../parts/fold.js';
import { Icon, IconButton } from '../parts/icon.js';
import { JsonTree } from '../parts/json-tree.js';
import type { FlowHistory, Refusal } from '../replay/flows.js';
import { countUpTo, lastUpTo } from '../replay/up-to.js';
import type { View } from '../view.js';
import { Diagram } from './diagram.js';
import type { Drawing, DrawnArrow, DrawnState } from './drawing.js';
import type { StateLook } from './state.js';
import { useDrawing } from './use-drawing.js';

const SHOWN_REFUSALS = 5;

type Props = { view: View; flow: FlowHistory; showRefusal(refusal: Refusal): void };

/** The actor's own flow, or else the one that changed last, so that the page keeps its shape as the actors take turns. */
export function chooseFlow({ replay, frame, cursor }: View): FlowHistory | undefined {
  const flows = replay.flows.outlined;
  const changedAt = ({ states }: FlowHistory): number => lastUpTo(states, cursor)?.index ?? -1;
  return (
    flows.find(({ loop }) => loop === frame.turn.actor.loop) ?? flows.toSorted((a, b) => changedAt(b) - changedAt(a))[0]
  );
}

export function FlowChart({ view, flow, showRefusal }: Props): ReactNode {
  const { outline = [], loop } = flow;
  const [isLarge, setLarge] = useState(false);
  const [key, graph] = useMemo(() => [JSON.stringify(outline), toFlowGraph(outline)] as const, [outline]);
  const drawing = useDrawing(key, () => graph);
  const state = lastUpTo(flow.states, view.cursor);
  const refusals = flow.refusals.slice(0, countUpTo(flow.refusals, view.cursor));
  const active = state ? findActive(graph, state.value) : [];
  const description = [outline[0], ...active].flatMap((one) => one?.description ?? []).join(' ');
  return (
    <section className="chart flow" aria-label="Flow" data-tone="model" data-large={isLarge || undefined}>
      <header>
        <h2>Flow</h2>
        <span className="gist">of {loop}</span>
        {graph.isParallel && <span className="tag">parallel</span>}
        <IconButton
          name="enlarge"
          label={isLarge ? 'Shrink the flow' : 'Enlarge the flow'}
          onClick={() => setLarge(!isLarge)}
        />
      </header>
      {drawing && <FlowDiagram view={view} flow={flow} showRefusal={showRefusal} drawing={drawing} />}
      <footer>
        <Paged items={refusals.toReversed()} size={SHOWN_REFUSALS}>
          {(refusal) => (
            <button
              type="button"
              key={refusal.seq}
              className="option refusal"
              data-tone="fault"
              title={refusal.reason}
              onClick={() => showRefusal(refusal)}
            >
              <Icon name="barred" />
              <b>{refusal.name}</b>
              <span className="gist">in {nameState(refusal.value) || 'any state'}</span>
              <span>{turnName(refusal.iteration)}</span>
            </button>
          )}
        </Paged>
        {state && active.length === 0 && <p>It is in "{nameState(state.value)}", which this drawing lacks.</p>}
        {active.length > 0 && (
          <p>
            <b>
              {findInnermost(active)
                .map(({ name }) => name)
                .join(', ')}
            </b>{' '}
            {description}
          </p>
        )}
        {state && Object.keys(state.context).length > 0 && <JsonTree value={state.context} open={0} />}
      </footer>
    </section>
  );
}

function FlowDiagram({
  view: { cursor, isLive },
  flow,
  showRefusal,
  drawing,
}: Props & { drawing: Drawing }): ReactNode {
  const traceMove = useMemo(() => createTracer(drawing), [drawing]);
  const state = lastUpTo(flow.states, cursor);
  const active = state ? findActive(drawing, state.value) : [];
  const moves = flow.moves.slice(0, countUpTo(flow.moves, cursor));
  const traces = moves.map(traceMove);
  const first = state ? findActive(drawing, moves[0]?.from ?? state.value).map(({ id }) => id) : [];
  const visits = new Map<string, number>();
  for (const id of [...first, ...traces.flatMap(({ entered }) => entered)]) visits.set(id, (visits.get(id) ?? 0) + 1);
  const refusals = flow.refusals
    .slice(0, countUpTo(flow.refusals, cursor))
    .map((refusal) => ({ refusal, at: findRefusers(drawing, refusal.value, refusal.name) }));

  function lookOf({ id }: DrawnState): StateLook {
    const here = refusals.flatMap(({ refusal, at }) => (at.some((one) => one.id === id) ? refusal : []));
    const latest = here.at(-1);
    return {
      tone: visits.has(id) ? 'model' : 'plain',
      active: active.some((one) => one.id === id),
      visits: visits.get(id) ?? 0,
      refused: here.map(({ name }) => name),
      click: latest && {
        does: `see why ${latest.name} was refused in ${turnName(latest.iteration).toLowerCase()}`,
        act: () => showRefusal(latest),
      },
    };
  }

  const last = moves.at(-1);
  return (
    <Diagram
      drawing={drawing}
      trail={{
        taken: new Set(traces.flatMap(({ arrows }) => arrows)),
        last: last && { cause: last.event, arrows: traceMove(last).arrows },
      }}
      title={state ? `The flow is in ${nameState(state.value) || 'its only state'}` : 'The flow has yet to start'}
      isLive={isLive}
      lookOf={lookOf}
    />
  );
}

type Trace = { readonly arrows: readonly DrawnArrow[]; readonly entered: readonly string[] };

/** Each move is traced once, and not at every step of the scrubber. */
function createTracer(drawing: Drawing): (move: FlowMove) => Trace {
  const traces = new WeakMap<FlowMove, Trace>();
  return (move) => {
    const known = traces.get(move);
    if (known) return known;
    const arrows = findWay(drawing, move) as DrawnArrow[];
    const before = findActive(drawing, move.from);
    const reached = findActive(drawing, move.value).flatMap((state) => (before.includes(state) ? [] : state.id));
    const passed = arrows.flatMap(({ from, to }) => (from === to || before.some(({ id }) => id === to) ? [] : to));
    const trace = { arrows, entered: [...new Set([...reached, ...passed])] };
    traces.set(move, trace);
    return trace;
  };
}
