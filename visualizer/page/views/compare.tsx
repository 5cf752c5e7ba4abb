// Two runs side by side: where they first differ, how they ended, what they cost, and each turn.
import { type ReactNode, useMemo } from 'react';
import type { JsonObject } from '../../../machines/json.js';
import { nameState } from '../../../src/define/flow/flow.js';
import type { ListedRun } from '../../protocol.js';
import type { Choice } from '../choice.js';
import { Dock } from '../controls/dock.js';
import { nameEvalRun } from '../eval-marks.js';
import { count, dollars, duration, plural, statusOf, turnName } from '../format.js';
import { Calls } from '../panels/calls.js';
import { EventLine } from '../panels/event-line.js';
import { VarChanges } from '../panels/vars.js';
import { Fold, Paged } from '../parts/fold.js';
import { Markdown } from '../parts/markdown.js';
import { Text } from '../parts/text.js';
import { changesBetween } from '../replay/changes.js';
import { compare, type Pair, type Side, type Totals } from '../replay/comparison.js';
import { Replay, type Turn } from '../replay/replay.js';
import { markLines } from '../replay/sections.js';
import { useQuery } from '../server.js';
import { toneOf } from '../tone.js';
import type { Send } from '../view.js';

const SHOWN_PAIRS = 20;
const SHOWN_LINES = 60;

const FIGURES: readonly [name: string, of: (totals: Totals) => number | undefined, write: (value: number) => string][] =
  [
    ['Turns', ({ turns }) => turns, count],
    ['Tokens in', ({ usage }) => usage.input, count],
    ['Tokens out', ({ usage }) => usage.output, count],
    ['Cost', ({ usage }) => usage.usd, dollars],
    ['Time', ({ ms }) => ms, duration],
  ];

type Loaded = { readonly summary: ListedRun; readonly replay: Replay };

type Props = { choice: Choice; run: Loaded; against: string; send: Send };

export function CompareView({ choice, run, against, send }: Props): ReactNode {
  const listed = choice.runs.find(({ id }) => id === against);
  const { value: stored, error } = useQuery('run', against, listed?.status);
  const other = useMemo(() => stored && new Replay().append(stored.steps), [stored]);
  const length = run.replay.frames.length;
  const comparison = useMemo(() => other && compare([other, run.replay]), [other, run.replay, length]);
  if (!comparison || !stored) return <main className="notice">{error ?? 'Loading…'}</main>;

  const { pairs, first, totals, shared } = comparison;
  const control = (choice.server.link === 'open' && choice.server.control) || undefined;
  const openTurn = (side: number, { actor, number }: Turn): void =>
    choice.choose({ run: side === 0 ? against : run.summary.id, actor: actor.id, turn: String(number) });
  const isSameEnd =
    totals[0]?.outcome?.answer === totals[1]?.outcome?.answer &&
    totals[0]?.outcome?.status === totals[1]?.outcome?.status;
  return (
    <main className="sheet scroll comparison">
      <h1>
        {first
          ? `They first differ at ${first.loop}, ${turnName(first.number).toLowerCase()}: ${first.differs.join(', ')}`
          : isSameEnd
            ? 'They do not differ'
            : 'They differ only in how they end'}
        {shared > 0 && <span className="faint"> {plural(shared, 'turn')} before the fork in common</span>}
      </h1>
      {run.summary.status === 'waiting' && (
        <Dock view={{ id: run.summary.id, replay: run.replay, control, send }} summary={run.summary} />
      )}
      <table aria-label="Totals">
        <thead>
          <tr>
            <td />
            {[listed ?? stored.summary, run.summary].map((summary) => (
              <th key={summary.id}>
                <button
                  type="button"
                  className="option"
                  title="Open this run"
                  onClick={() => choice.choose({ run: summary.id })}
                >
                  <span className="pill" data-tone={toneOf(statusOf(summary))}>
                    {statusOf(summary)}
                  </span>
                  <b>{summary.loop}</b>
                  {summary.meta?.forkOf !== undefined && <span className="tag">fork</span>}
                  <span className="gist">{nameEvalRun(summary) ?? summary.id}</span>
                </button>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          <tr>
            <th>Answer</th>
            {totals.map(({ outcome }, side) => (
              <td key={side}>
                <Markdown text={outcome?.answer ?? outcome?.error?.message ?? ''} />
              </td>
            ))}
          </tr>
          {FIGURES.map(([name, of, write]) => {
            const [before, after] = totals.map(of);
            const change = before && after !== undefined ? Math.round((after / before - 1) * 100) : 0;
            return (
              <tr key={name}>
                <th>{name}</th>
                <td>{before === undefined ? '–' : write(before)}</td>
                <td>
                  {after === undefined ? '–' : write(after)}{' '}
                  {change !== 0 && <span className="faint">{`${change > 0 ? '+' : ''}${change}%`}</span>}
                </td>
              </tr>
            );
          })}
        </tbody>
      </table>
      <Paged items={pairs} size={Math.max(SHOWN_PAIRS, first ? pairs.indexOf(first) + 1 : 0)}>
        {(pair) => <PairOfTurns key={pair.key} pair={pair} isFirst={pair === first} open={openTurn} />}
      </Paged>
    </main>
  );
}

type PairProps = { pair: Pair; isFirst: boolean; open(side: number, turn: Turn): void };

function PairOfTurns({ pair: { loop, number, sides, differs }, isFirst, open }: PairProps): ReactNode {
  const [a, b] = sides;
  const title = (
    <>
      <b>
        {loop}, {turnName(number).toLowerCase()}
      </b>
      <span className="gist">{differs.length > 0 ? `differs in ${differs.join(', ')}` : 'the same'}</span>
    </>
  );
  return (
    <Fold className="section pair" title={title} open={differs.length > 0}>
      {() => (
        <>
          <div className="sides">
            {sides.map((side, index) => (
              <div key={index}>
                {!side ? (
                  <p className="faint">It has no such turn.</p>
                ) : number === 0 ? (
                  <Text text={side.input} prose />
                ) : (
                  <Calls calls={side.calls} />
                )}
                {side?.flowEvents.map((event) => (
                  <EventLine key={event.seq} event={event} />
                ))}
                {side && (
                  <button type="button" className="more" onClick={() => open(index, side.turn)}>
                    Open this turn
                  </button>
                )}
              </div>
            ))}
          </div>
          {a && b && differs.includes('vars') && (
            <Fold title="Vars that differ" open={isFirst}>
              {() => <VarChanges before={a.vars as JsonObject} after={b.vars as JsonObject} />}
            </Fold>
          )}
          {a && b && changesBetween(a.flow, b.flow).length > 0 && (
            <Fold title="Where the flows differ after this turn" open={isFirst}>
              {() => <VarChanges before={describeFlow(a)} after={describeFlow(b)} />}
            </Fold>
          )}
          {differs.includes('prompt') && (
            <Fold title="Lines of the prompt that differ" open={isFirst}>
              {() => <ChangedLines before={a?.prompt ?? ''} after={b?.prompt ?? ''} />}
            </Fold>
          )}
        </>
      )}
    </Fold>
  );
}

function describeFlow({ flow }: Side): JsonObject {
  return flow ? { state: nameState(flow.value), context: flow.context } : {};
}

function ChangedLines({ before, after }: { before: string; after: string }): ReactNode {
  return (
    <div className="message">
      <pre className="text">
        <Paged items={markLines(before, after).filter(({ mark }) => mark)} size={SHOWN_LINES}>
          {({ text, mark }, index) =>
            mark === 'added' ? <ins key={index}>{text}</ins> : <del key={index}>{text}</del>
          }
        </Paged>
      </pre>
    </div>
  );
}
