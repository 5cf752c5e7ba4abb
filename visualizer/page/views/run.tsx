import { type ReactNode, useMemo, useRef, useState } from 'react';
import { createPortal } from 'react-dom';
import type { ThreadEntry } from '../../../machines/thread.js';
import type { ListedRun } from '../../protocol.js';
import { boot } from '../boot.js';
import { Chart } from '../chart/chart.js';
import { chooseFlow, FlowChart } from '../chart/flow-chart.js';
import type { Choice } from '../choice.js';
import { ActorTree } from '../controls/actor-tree.js';
import { Dock } from '../controls/dock.js';
import { ForkDialog } from '../controls/fork-dialog.js';
import { useKeys } from '../controls/keys.js';
import { Panels, type Tab } from '../panels/panels.js';
import { Boundary } from '../parts/boundary.js';
import type { Refusal } from '../replay/flows.js';
import { contextAt, type Frame, type Replay, type Turn } from '../replay/replay.js';
import { lastUpTo } from '../replay/up-to.js';
import { useQuery } from '../server.js';
import { Scrubber } from '../time/scrubber.js';
import { Waterfall } from '../time/waterfall.js';
import type { Send, View } from '../view.js';

type Props = { choice: Choice; replay: Replay; summary: ListedRun; send: Send; actorSlot: HTMLElement | null };

const NO_ENTRIES: readonly ThreadEntry[] = [];

export function RunView({ choice, replay, summary, send, actorSlot }: Props): ReactNode {
  const { server, subject, isFile } = choice;
  /** Unset, the scrubber stays at the end. */
  const [place, setPlace] = useState(
    () =>
      replay.actors
        .get(subject.actor ?? summary.id)
        ?.turns.get(Number(subject.turn))
        ?.frames.at(-1)?.index,
  );
  /** Unset, the page shows whichever actor moved last. */
  const [pinnedId, setPinnedId] = useState<string>();
  const [forking, setForking] = useState<Turn>();
  const [tab, setTab] = useState<Tab>(subject.turn ? 'Turn' : 'Story');
  const inspector = useRef<HTMLElement>(null);

  const last = replay.frames.length - 1;
  const cursor = Math.min(place ?? last, last);
  const pinned = pinnedId === undefined ? undefined : replay.actors.get(pinnedId);
  const frame = (pinned && lastUpTo(pinned.frames, cursor)) ?? (replay.frames[cursor] as Frame);
  const context = useMemo(() => contextAt(frame), [frame]);
  const control = server.link === 'open' ? (server.control ?? undefined) : undefined;
  const isServed = !isFile && summary.earlier !== undefined;
  const served = useQuery('conversation', isServed ? summary.id : undefined, summary.status);
  const thread = isServed && !served.error ? served.value : (choice.earlier ?? NO_ENTRIES);

  const view: View = {
    id: summary.id,
    replay,
    thread,
    cursor,
    frame,
    context,
    pending: cursor === last ? replay.pending : [],
    control,
    isLive: control !== undefined && place === undefined,
    seek(index) {
      setPlace(index >= last ? undefined : Math.max(0, index));
    },
    send,
  };
  const mayFork = boot.can.fork && !isFile && frame.turn.frames.some(({ step }) => step.phase === 'prompt');
  const fork = mayFork ? () => setForking(frame.turn) : undefined;
  useKeys({ f: fork });
  const flow = chooseFlow(view);

  function showRefusal({ runId, iteration, index }: Refusal): void {
    // A refusal shows at the step after it, which may belong to the next turn or to another actor.
    const frames = replay.actors.get(runId)?.turns.get(iteration)?.frames ?? [];
    setPlace((frames.find((one) => one.index >= index) ?? frames.at(-1))?.index);
    setPinnedId(undefined);
    setTab('Turn');
    // On a narrow screen, the panels lie below the charts.
    inspector.current?.scrollIntoView({ block: 'nearest' });
  }

  return (
    <>
      {actorSlot && createPortal(<ActorTree view={view} pinned={pinned} pin={setPinnedId} />, actorSlot)}
      <main className="stage">
        <div className="charts">
          <Chart view={view} breakpoints={isFile ? undefined : server.breakpoints} />
          {flow && (
            <Boundary>
              <FlowChart view={view} flow={flow} showRefusal={showRefusal} />
            </Boundary>
          )}
        </div>
        <Scrubber view={view} />
        <Waterfall view={view} unpin={() => setPinnedId(undefined)} />
      </main>
      <aside className="inspector" ref={inspector}>
        <Panels view={view} tab={tab} setTab={setTab} pinned={pinned} fork={fork} />
        {!isFile && <Dock view={view} summary={summary} />}
      </aside>
      {forking && (
        <ForkDialog
          id={summary.id}
          turn={forking}
          close={() => setForking(undefined)}
          show={(run) => choice.choose({ run })}
        />
      )}
    </>
  );
}
