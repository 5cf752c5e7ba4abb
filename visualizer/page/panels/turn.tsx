// All of one turn: what was sent, what came back, what was done, and what came of it.

import type { ReactNode } from 'react';
import type { RunEvent } from '../../../src/define/events.js';
import { costOf, count, duration, turnName } from '../format.js';
import { Fold } from '../parts/fold.js';
import { Icon } from '../parts/icon.js';
import { Text } from '../parts/text.js';
import { type Attempt, attemptsOf } from '../replay/attempts.js';
import { callsOf, type JudgedCall } from '../replay/calls.js';
import { contextAfter, contextAt, type Frame } from '../replay/replay.js';
import { partOf } from '../replay/sections.js';
import { usageOf } from '../time/waterfall.js';
import type { View } from '../view.js';
import { Calls, Children, Recorded, Why } from './calls.js';
import { EventLine } from './event-line.js';
import { Pictures } from './pictures.js';
import { Growth, SizeBar, useRequest } from './prompt.js';
import { VarChanges } from './vars.js';

const REPLY_CHARS = 1_200;

const GROUPS: readonly [string, readonly RunEvent['type'][]][] = [
  ['Action', ['action', 'wait', 'wait.end', 'op', 'action.failed', 'timeline', 'artifact', 'steer', 'warning']],
  ['Flow', ['flow.refused', 'flow']],
  ['Guards', ['guard', 'spin', 'verification', 'reflection', 'perception', 'compaction']],
  ['Forge calls', ['forge']],
  ['Result', ['result']],
];

type Props = { view: View; fork?: () => void; showPrompt(): void };

export function TurnPanel({ view, fork, showPrompt }: Props): ReactNode {
  const { id, frame } = view;
  const { turn } = frame;
  const attempts = attemptsOf(turn);
  const request = useRequest(view, attempts[0]?.frame);
  const calls = callsOf(turn);
  const usage = usageOf(turn);
  const [action, flow, ...groups] = GROUPS.map(([title, types]) => {
    const events = turn.events.filter(({ type }) => types.includes(type));
    return (
      events.length > 0 && (
        <section key={title}>
          <h3>{title === 'Action' && turn.number === 0 ? 'Init' : title}</h3>
          {events.map((event) => (
            <EventLine key={event.seq} event={event} open={event.type === 'action'} />
          ))}
        </section>
      )
    );
  });

  return (
    <div className="turn scroll">
      <header>
        <h2>{turnName(turn.number)}</h2>
        <span className="faint" title={usage.estimated && 'The server gave no count, so this is an estimate.'}>
          {usage.input > 0 && `${usage.estimated ? '≈ ' : ''}${count(usage.input)} in · ${count(usage.output)} out`}
          {usage.cached > 0 && ` · ${count(usage.cached)} cached`}
          {costOf(usage, ' · ')}
        </span>
        <span className="spacer" />
        {fork && (
          <button type="button" title="Key: F" onClick={fork}>
            <Icon name="fork" />
            Fork
          </button>
        )}
      </header>
      {request && (
        <button type="button" className="prompt-summary" title="Read the prompt" onClick={showPrompt}>
          <SizeBar sections={request.sections} />
          <span className="sizes">
            {request.sections.map((section) => (
              <span key={section.name}>
                <i className="dot" data-section={section.name} />
                {section.name} <b>{count(section.chars)}</b>
                {section.changed && <Growth section={section} />}
              </span>
            ))}
          </span>
        </button>
      )}
      {attempts.length > 0 && (
        <section>
          <h3>{attempts.length > 1 ? 'Replies' : 'Reply'}</h3>
          {attempts.map((attempt, index) => (
            <Reply key={attempt.frame.index} attempt={attempt} number={index + 1} calls={calls} />
          ))}
        </section>
      )}
      {calls.length > 1 && (
        <section>
          <h3>Calls</h3>
          <Calls calls={calls} />
        </section>
      )}
      {action}
      {flow}
      <Pictures id={id} turn={turn} />
      <Children turn={turn} />
      <section>
        <h3>Change in vars</h3>
        <VarChanges before={contextAt(turn.frames[0] as Frame).vars} after={contextAfter(turn).vars} />
      </section>
      {groups}
    </div>
  );
}

function Reply({
  attempt: { frame, reply, fault, refusal, accepted },
  number,
  calls: judged,
}: {
  attempt: Attempt;
  number: number;
  calls: readonly JudgedCall[];
}): ReactNode {
  const { text = '', calls, reasoning, finish } = reply?.raw ?? {};
  const raw = partOf({ role: 'assistant', content: text, calls }).text;
  const objected = accepted ? judged.filter(({ objection }) => objection) : [];
  const unpassed = judged.filter(
    ({ verdict, objection }) => objection || ['rejected', 'refused', 'not run'].includes(verdict),
  );
  const passed = judged.length - unpassed.length;
  const partly =
    judged.length === 1 ? `${judged[0]?.verdict} by a guard` : `${passed} of ${judged.length} calls passed`;
  const acceptance = unpassed.length > 0 ? partly : 'accepted';
  const rejection = refusal ? 'refused by the flow' : 'rejected';
  const verdict = fault ? (fault.kind === 'bad_reply' ? rejection : `failed: ${fault.kind}`) : accepted && acceptance;
  const call = frame.next?.events.findLast((event) => event.type === 'model.call' && event.runId === frame.step.runId);
  return (
    <div
      className="card attempt"
      data-tone={fault ? 'fault' : objected.length > 0 ? 'guard' : accepted ? 'action' : 'plain'}
    >
      <div className="line">
        <b>Attempt {number}</b>
        <span className="pill">{verdict || (reply ? 'not checked' : 'no reply yet')}</span>
        {accepted && judged.length === 1 && judged[0]?.isRecorded && <Recorded />}
        {finish === 'length' && <span className="tag">cut off</span>}
        <span className="spacer" />
        {call?.type === 'model.call' && (
          <span
            className="faint"
            title={call.firstTokenMs === undefined ? '' : `First token after ${duration(call.firstTokenMs)}`}
          >
            {call.model} · {duration(call.ms)}
          </span>
        )}
      </div>
      {reasoning && <Fold title="Reasoning">{() => <Text text={reasoning} />}</Fold>}
      {raw && <Text text={raw} limit={REPLY_CHARS} />}
      {fault && <p className="why">{fault.message}</p>}
      {objected.map(({ id, objection }) => objection && <Why key={id} objection={objection} />)}
    </div>
  );
}
