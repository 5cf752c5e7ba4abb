import { type ReactNode, useState } from 'react';
import { getChart } from '../../../machines/loop/chart.js';
import { DUE } from '../../../machines/loop/guard-group.js';
import { buildChartKey } from '../../../machines/loop/setup.js';
import { drawnLoopGraph, foldSideRoads, loopHints, rareGroupsIn, sideRoadsIn } from '../../chart/loop-graph.js';
import { turnName } from '../format.js';
import { IconButton } from '../parts/icon.js';
import { nameActor } from '../replay/twins.js';
import { toneOf } from '../tone.js';
import type { View } from '../view.js';
import { Diagram } from './diagram.js';
import type { Drawing, DrawnState } from './drawing.js';
import { guardNote } from './guard-note.js';
import type { StateLook } from './state.js';
import { trailOf } from './trail.js';
import { useDrawing } from './use-drawing.js';

type Props = { view: View; breakpoints?: readonly string[] };

export function Chart({ view, breakpoints }: Props): ReactNode {
  const { frame, control } = view;
  const { actor, number } = frame.turn;
  const [isLarge, setLarge] = useState(false);
  const { guards } = actor.latest.run;
  const [showsAll, setShowsAll] = useState(false);
  const visited = [...actor.moves.values()].map(({ to }) => to);
  const [groups, roads] = [rareGroupsIn(visited), sideRoadsIn([...visited, ...(breakpoints ?? [])])];
  const drawing = useDrawing(
    JSON.stringify([buildChartKey(guards), groups, showsAll || roads]),
    () => {
      const graph = drawnLoopGraph(getChart(guards), groups);
      return showsAll ? graph : foldSideRoads(graph, roads);
    },
    loopHints,
  );
  const isHeld = !frame.next && control?.held.includes(actor.id);
  return (
    <section
      className="chart"
      aria-label="Statechart"
      data-tone={toneOf(frame.step.phase)}
      data-large={isLarge || undefined}
    >
      <header>
        <h2>{nameActor(actor)}</h2>
        {number > 0 && <span className="faint">{turnName(number)}</span>}
        {isHeld && (
          <span className="pill" data-tone="wait">
            paused before {frame.step.phase}
          </span>
        )}
        <span className="hint">Point at a state for its exits{breakpoints && ', click to break there'}</span>
        <button
          type="button"
          className="tag"
          title="Also draw the states that this run hasn't entered"
          aria-pressed={showsAll}
          onClick={() => setShowsAll(!showsAll)}
        >
          all states
        </button>
        <IconButton
          name="enlarge"
          label={isLarge ? 'Shrink the chart' : 'Enlarge the chart'}
          onClick={() => setLarge(!isLarge)}
        />
      </header>
      {drawing && (
        <LoopDiagram view={view} breakpoints={breakpoints} drawing={drawing} isLive={view.isLive && !isHeld} />
      )}
    </section>
  );
}

function LoopDiagram({ view, breakpoints, drawing, isLive }: Props & { drawing: Drawing; isLive: boolean }): ReactNode {
  const { frame, context, cursor, send } = view;
  const { actor } = frame.turn;
  const trail = trailOf(drawing, actor, cursor);

  function lookOf({ id, name, kind }: DrawnState): StateLook {
    const look = {
      tone: toneOf(name),
      active: id === trail.last?.to,
      visits: trail.visits.get(id) ?? 0,
      note: guardNote(id, context),
    };
    // Asking which guard is due is no step, so a run can't be held there.
    if (!breakpoints || kind === 'final' || name === DUE) return look;
    const breaks = breakpoints.includes(name);
    const act = (): unknown => send({ type: 'break', on: name, enabled: !breaks });
    return { ...look, breaks, click: { does: breaks ? 'remove the breakpoint' : 'break here', act } };
  }

  return (
    <Diagram
      drawing={drawing}
      trail={trail}
      title={`${actor.loop} is in ${frame.step.phase}`}
      isLive={isLive}
      lookOf={lookOf}
    />
  );
}
