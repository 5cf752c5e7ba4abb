// Where a person speaks to the run: approvals, questions and steering.
import { type FormEvent, type ReactNode, useState } from 'react';
import type { OpenWait } from '../../../src/run/session/waits.js';
import type { RunSummary } from '../../../src/store/store.js';
import { boot } from '../boot.js';
import { Icon } from '../parts/icon.js';
import type { View } from '../view.js';
import { Params } from './params.js';

export function Dock({ view, status }: { view: View; status: RunSummary['status'] }): ReactNode {
  const { control, replay } = view;
  const storedWaits = (): OpenWait[] =>
    [...replay.actors.values()].flatMap(({ id, loop, latest: { wait } }) => (wait ? { ...wait, runId: id, loop } : []));
  const waits = control?.waits ?? (status === 'waiting' ? storedWaits() : []);
  if (!control && waits.length === 0) return null;
  return (
    <div className="dock">
      <div className="scroll">
        {waits.map((wait) => (
          <WaitCard key={wait.waitId} view={view} wait={wait} />
        ))}
      </div>
      {control && <Steer view={view} />}
    </div>
  );
}

function WaitCard({ view: { id, control, send }, wait }: { view: View; wait: OpenWait }): ReactNode {
  const [text, setText] = useState('');
  const { waitId } = wait;
  const isApproval = wait.kind === 'approval';
  const decide = (approved: boolean): unknown =>
    send({ type: 'respond', id, waitId, response: { approved, ...(text && { reason: text }) } });

  function answer(event: FormEvent): void {
    event.preventDefault();
    // Enter in the field for a reason decides nothing.
    if (!isApproval) void send({ type: 'respond', id, waitId, response: { text } });
  }

  return (
    <form className="wait" data-tone="wait" aria-label={isApproval ? 'Approval' : 'Question'} onSubmit={answer}>
      <h3>
        <Icon name="person" />
        {isApproval ? (
          <span>
            {wait.loop} wants to run <code>{wait.action}</code>
          </span>
        ) : (
          `${wait.loop} ${wait.kind === 'job' ? 'waits for a job' : 'asks'}`
        )}
      </h3>
      {!isApproval && wait.question && <p>{wait.question}</p>}
      {wait.kind !== 'question' && <Params value={isApproval ? wait.params : wait.job} />}
      {control || boot.can.respond ? (
        <div className="line">
          <input
            aria-label={isApproval ? 'Reason' : 'Answer'}
            placeholder={isApproval ? 'Reason (optional)' : 'Your answer'}
            required={!isApproval}
            value={text}
            onChange={({ target }) => setText(target.value)}
          />
          {isApproval ? (
            <>
              <button type="button" onClick={() => decide(false)}>
                Deny
              </button>
              <button type="button" className="primary" onClick={() => decide(true)}>
                Approve
              </button>
            </>
          ) : (
            <button type="submit" className="primary">
              Answer
            </button>
          )}
        </div>
      ) : (
        <p className="faint">This visualizer only reads the store. Answer where the loop is defined.</p>
      )}
    </form>
  );
}

function Steer({ view: { id, send } }: { view: View }): ReactNode {
  const [text, setText] = useState('');
  async function steer(event: FormEvent): Promise<void> {
    event.preventDefault();
    const { error } = await send({ type: 'steer', id, text });
    if (error === undefined) setText('');
  }
  return (
    <form className="line" onSubmit={steer}>
      <input
        aria-label="Steer"
        placeholder="Steer: add a message to the next turn"
        value={text}
        onChange={({ target }) => setText(target.value)}
      />
      <button type="submit" aria-label="Send" disabled={!text.trim()}>
        <Icon name="send" />
      </button>
    </form>
  );
}
