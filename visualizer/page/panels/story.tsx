// The run as a person would read it, up to the scrubber.

import { Fragment, type ReactNode, useLayoutEffect, useRef, useState } from 'react';
import { ANSWER_NODE, type RunEvent, type RunEventOf, THOUGHT_NODE } from '../../../src/define/events.js';
import { turnName } from '../format.js';
import { Fold } from '../parts/fold.js';
import { Markdown } from '../parts/markdown.js';
import { Text } from '../parts/text.js';
import { repeatsRefusal } from '../replay/flows.js';
import type { Actor } from '../replay/replay.js';
import { isTold } from '../replay/story.js';
import { nameActor } from '../replay/twins.js';
import { countUpTo } from '../replay/up-to.js';
import type { View } from '../view.js';
import { ChildResult } from './calls.js';
import { EventLine } from './event-line.js';

const SHOWN_ENTRIES = 60;
const NEAR_END_PX = 40;
const ABOVE_ANSWER_PX = 90;
/** A parent often passes its child's answer on, so a long one is folded. */
const CHILD_ANSWER_CHARS = 400;

export function StoryPanel({ view, pinned }: { view: View; pinned?: Actor }): ReactNode {
  const { replay, cursor, pending, isLive } = view;
  const [shown, setShown] = useState(SHOWN_ENTRIES);
  const isShown = (event: RunEvent): boolean => !pinned || event.runId === pinned.id;
  const entries = pinned ? replay.story.entries.filter(({ event }) => isShown(event)) : replay.story.entries;
  const end = countUpTo(entries, cursor);
  const events = [
    ...entries.slice(Math.max(0, end - shown), end).map(({ event }) => event),
    ...pending.filter((event) => isTold(event) && isShown(event)),
  ].slice(-shown);

  // It stays at its end, unless the reader has scrolled away while the run goes on.
  const scroller = useRef<HTMLDivElement>(null);
  const reading = useRef({ atEnd: true, cursor });
  useLayoutEffect(() => {
    const scrubbed = !isLive && reading.current.cursor !== cursor;
    if (scroller.current && (reading.current.atEnd || scrubbed)) scrollToEnd(scroller.current);
    reading.current.cursor = cursor;
  });

  return (
    <div
      className="story scroll"
      ref={scroller}
      onScroll={({ currentTarget: { scrollTop, clientHeight, scrollHeight } }) => {
        reading.current.atEnd = scrollTop + clientHeight > scrollHeight - NEAR_END_PX;
      }}
    >
      {events.length === shown && (
        <button type="button" className="more" onClick={() => setShown(shown * 2)}>
          Show earlier
        </button>
      )}
      {events.map((event, index) => {
        const before = events[index - 1];
        const opens = before?.runId !== event.runId || before.iteration !== event.iteration;
        return (
          <Fragment key={event.seq}>
            {opens && <Heading view={view} event={event} />}
            {(opens || !repeatsRefusal(event, before)) && <Entry view={view} event={event} />}
          </Fragment>
        );
      })}
    </div>
  );
}

function Entry({ view, event }: { view: View; event: RunEvent }): ReactNode {
  if (event.type === 'stream.start') return <Stream view={view} start={event} />;
  const child = event.type === 'child.end' && view.replay.actors.get(event.childId);
  return child ? <ChildResult child={child} /> : <EventLine event={event} />;
}

/** A finished answer is read from its first line. */
function scrollToEnd(story: HTMLElement): void {
  const answer = story.querySelector<HTMLElement>('[data-kind="answer"][data-root]:not([data-open])');
  story.scrollTo({ top: answer ? answer.offsetTop - story.offsetTop - ABOVE_ANSWER_PX : story.scrollHeight });
}

function Heading({ view: { replay, seek }, event }: { view: View; event: RunEvent }): ReactNode {
  const actor = replay.actors.get(event.runId);
  const last = actor?.turns.get(event.iteration)?.frames.at(-1);
  return (
    <button type="button" className="heading" title="Go to this turn" onClick={() => last && seek(last.index)}>
      <b>{actor ? nameActor(actor) : event.loop}</b> {event.iteration > 0 && turnName(event.iteration)}
    </button>
  );
}

function Stream({ view, start }: { view: View; start: RunEventOf<'stream.start'> }): ReactNode {
  const { text, done, discarded } = view.replay.story.streamAt(start.streamId, view.cursor, view.pending);
  const { nodeId, contentType = 'text/markdown', depth } = start;
  const kind = nodeId === THOUGHT_NODE ? 'thought' : nodeId === ANSWER_NODE ? 'answer' : 'other';
  const body = (): ReactNode => (contentType.includes('markdown') ? <Markdown text={text} /> : <Text text={text} />);
  if (!text) return null;
  if (discarded) {
    return (
      <Fold className="discarded" title={`Discarded ${kind === 'other' ? nodeId : kind}`}>
        {body}
      </Fold>
    );
  }
  if (kind === 'answer' && depth > 0 && done && text.length > CHILD_ANSWER_CHARS) {
    return (
      <Fold
        className="stream"
        title={
          <>
            <b>Answer</b>
            <span className="gist">{text.slice(0, CHILD_ANSWER_CHARS)}</span>
          </>
        }
      >
        {body}
      </Fold>
    );
  }
  return (
    <div className="stream" data-kind={kind} data-open={!done || undefined} data-root={depth === 0 || undefined}>
      {kind !== 'thought' && <h3>{kind === 'answer' ? 'Answer' : nodeId}</h3>}
      {body()}
    </div>
  );
}
