// Where a person speaks to the run: approvals, questions and steering.

import { type FormEvent, type ReactNode, useEffect, useState } from 'react';
import { MAX_TIMER_MS } from '../../../src/define/checks.js';
import type { OpenWait } from '../../../src/run/session/waits.js';
import { isEnded } from '../../../src/store/steps.js';
import type { ListedRun } from '../../protocol.js';
import { boot } from '../boot.js';
import { Icon } from '../parts/icon.js';
import { nameActor } from '../replay/twins.js';
import type { Live } from '../view.js';
import { WaitCard } from './wait-card.js';

/** Buttons that have just appeared or moved take no click for this long: it was meant for what was there before. */
const SETTLING_MS = 600;
const NAMED_RUNS = 3;

export function Dock({ view, summary }: { view: Live; summary: ListedRun }): ReactNode {
  const { control, replay } = view;
  const storedWaits = (): OpenWait[] =>
    [...replay.actors.values()].flatMap(({ id, loop, latest: { wait } }) => (wait ? { ...wait, runId: id, loop } : []));
  const waits = control?.waits ?? (summary.status === 'waiting' ? storedWaits() : []);
  const shownIds = waits.map(({ waitId }) => waitId).join(' ');
  const [settledIds, setSettledIds] = useState<string>();
  useEffect(() => {
    const timer = setTimeout(setSettledIds, SETTLING_MS, shownIds);
    return () => clearTimeout(timer);
  }, [shownIds]);
  const isOverdue = useIsPast(Math.min(...waits.map(({ deadline = Number.POSITIVE_INFINITY }) => deadline)));

  const isStalled = !control && (summary.interrupted || isOverdue);
  if (!control && !isStalled && waits.length === 0) return null;
  return (
    <div className="dock" data-asking={isStalled || waits.length > 0 || undefined}>
      <div className="scroll">
        {isStalled ? (
          <Stalled
            view={view}
            why={summary.interrupted ? 'This run was interrupted' : 'No answer came by the deadline'}
          />
        ) : (
          waits.map((wait) => (
            <WaitCard key={wait.waitId} view={view} wait={wait} isSettled={settledIds === shownIds} />
          ))
        )}
      </div>
      {control && <Steer view={view} />}
    </div>
  );
}

function useIsPast(time: number): boolean {
  const [, setNow] = useState(0);
  const left = time - Date.now();
  useEffect(() => {
    if (left < 0 || left >= MAX_TIMER_MS) return;
    const timer = setTimeout(() => setNow(Date.now()), left + 1);
    return () => clearTimeout(timer);
  }, [left]);
  return left < 0;
}

function Stalled({ view: { id, send }, why }: { view: Live; why: string }): ReactNode {
  return (
    <div className="wait" data-tone="wait" role="status">
      <h3>
        <Icon name="alert" />
        {why}
        <span className="spacer" />
        {boot.can.resume && (
          <button type="button" className="primary" onClick={() => send({ type: 'resume', id })}>
            Resume
          </button>
        )}
      </h3>
      <p className="faint">
        {boot.can.resume ? 'It goes on from its last stored step.' : 'Resume it where the loop is defined.'}
      </p>
    </div>
  );
}

function Steer({ view: { id, replay, send } }: { view: Live }): ReactNode {
  const [text, setText] = useState('');
  const atWork = [...replay.actors.values()].filter(({ frames }) => !isEnded(frames.at(-1)?.step.phase ?? 'start'));
  const more = atWork.length > NAMED_RUNS ? ` and ${atWork.length - NAMED_RUNS} more` : '';
  const reached = atWork.slice(0, NAMED_RUNS).map(nameActor).join(', ') + more;

  async function steer(event: FormEvent): Promise<void> {
    event.preventDefault();
    // The field is emptied first, so that a second Enter sends nothing.
    setText('');
    const { error } = await send({ type: 'steer', id, text });
    if (error !== undefined) setText((typed) => typed || text);
  }
  return (
    <form className="line steer" onSubmit={steer}>
      {text && <p className="faint">It reaches {reached}, in the next request of each.</p>}
      <input
        aria-label="Steer"
        placeholder={`Steer ${reached}`}
        value={text}
        onChange={({ target }) => setText(target.value)}
      />
      <button type="submit" aria-label="Send" disabled={!text.trim()}>
        <Icon name="send" />
      </button>
    </form>
  );
}
