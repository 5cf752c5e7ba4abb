import type { ReactNode } from 'react';
import type { Json } from '../../../machines/json.js';
import { duration, visibleJson } from '../format.js';
import { Paged } from '../parts/fold.js';
import { Text } from '../parts/text.js';
import { childrenOf, type JudgedCall, joinsOf, type Objection, type Verdict } from '../replay/calls.js';
import { type Actor, contextAt, type Turn } from '../replay/replay.js';
import { nameActor, tellApart } from '../replay/twins.js';
import { type Tone, toneOf } from '../tone.js';
import { VarChanges } from './vars.js';

const SHOWN_CHARS = 300;
const SHOWN_CHILDREN = 20;

const TONES: Partial<Record<Verdict, Tone>> = {
  accepted: 'action',
  denied: 'wait',
  'sent back': 'guard',
  'not run': 'plain',
};

function Value({ value }: { value: Json | undefined }): ReactNode {
  return (
    value !== undefined && (
      <Text text={typeof value === 'string' ? value : visibleJson(value)} limit={SHOWN_CHARS} prose />
    )
  );
}

/** Calls that ran side by side are shown so. */
export function Calls({ calls }: { calls: readonly JudgedCall[] }): ReactNode {
  return (
    <div className="calls">
      {calls.map(({ action, args, verdict, feedback, objection, isRecorded, ms }, index) => (
        <div
          key={index}
          className="card call"
          data-tone={TONES[verdict] ?? 'fault'}
          data-beside={ms !== undefined || undefined}
        >
          <div className="line">
            <b>{action}</b>
            <span className="spacer" />
            {isRecorded && <Recorded />}
            <span className="pill">{verdict}</span>
          </div>
          <Text text={visibleJson(args)} limit={SHOWN_CHARS} />
          {objection && <Why objection={objection} />}
          {!objection && feedback.map((value, at) => <Value key={at} value={value} />)}
          {ms !== undefined && <span className="faint">side by side, done at {duration(ms)}</span>}
        </div>
      ))}
    </div>
  );
}

export function Recorded(): ReactNode {
  return (
    <span className="tag" title="This call got its result from the original run. Its handler did not run.">
      recorded
    </span>
  );
}

export function Why({ objection: { guard, reason } }: { objection: Objection }): ReactNode {
  return (
    <p className="why">
      <b>{guard}</b>
      {reason ? `: ${reason}` : ' gave no reason.'}
    </p>
  );
}

/** What a parent got from a child. */
export function ChildResult({ child }: { child: Actor }): ReactNode {
  const {
    input,
    latest: { outcome },
  } = child;
  return (
    <div className="card child" data-tone={toneOf(outcome?.status ?? 'running')}>
      <div className="line">
        <b>{nameActor(child)}</b>
        <span className="gist" title={input}>
          {(child.twins.every((twin) => twin.input === input) && tellApart(child)) || input}
        </span>
        <span className="pill">{outcome?.status ?? 'running'}</span>
      </div>
      <Value value={outcome?.error?.message} />
      <Value value={outcome?.answer} />
      <Value value={outcome?.output} />
    </div>
  );
}

export function Children({ turn }: { turn: Turn }): ReactNode {
  const children = childrenOf(turn);
  if (children.length === 0) return null;
  return (
    <section>
      <h3>Children</h3>
      <Paged items={children} size={SHOWN_CHILDREN}>
        {(child) => <ChildResult key={child.id} child={child} />}
      </Paged>
      {joinsOf(turn).map((frame) => {
        if (!frame.next) return null;
        const [before, after] = [contextAt(frame), contextAt(frame.next)];
        const op = frame.next.events.findLast((event) => event.type === 'op' && event.runId === turn.actor.id);
        return (
          <div key={frame.index} className="card join" data-tone="child">
            <b>join gave {frame.next.step.cause}</b>
            <Value value={op?.type === 'op' ? op.feedback : undefined} />
            <Value value={after.outcome?.answer} />
            {visibleJson(before.vars) !== visibleJson(after.vars) && (
              <VarChanges before={before.vars} after={after.vars} />
            )}
          </div>
        );
      })}
    </section>
  );
}
