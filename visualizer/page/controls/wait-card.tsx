// One open wait, and the form that answers it.
import { type MouseEvent, type ReactNode, useState } from 'react';
import type { JsonObject } from '../../../machines/json.js';
import type { OpenWait } from '../../../src/run/session/waits.js';
import type { Reply } from '../../../src/serve/protocol.js';
import { boot } from '../boot.js';
import { Icon } from '../parts/icon.js';
import { nameActor, tellApart } from '../replay/twins.js';
import type { Live } from '../view.js';
import { Params } from './params.js';

type FormProps = { respond(build: () => Reply): void };

const WHAT_IT_DOES: Record<OpenWait['kind'], string> = {
  approval: 'wants to run',
  client: 'asks the page to run',
  question: 'asks',
  job: 'waits for a job',
};

export function WaitCard({ view, wait, isSettled }: { view: Live; wait: OpenWait; isSettled: boolean }): ReactNode {
  const [problem, setProblem] = useState('');
  const actor = view.replay.actors.get(wait.runId);
  const difference = actor && tellApart(actor);

  /** `build` throws if what was typed isn't JSON. */
  function respond(build: () => Reply): void {
    try {
      void view.send({ type: 'respond', id: view.id, waitId: wait.waitId, response: build() });
      setProblem('');
    } catch (thrown) {
      setProblem(`That isn't JSON. ${(thrown as Error).message}`);
    }
  }

  return (
    <form
      className="wait"
      data-tone="wait"
      onSubmit={(event) => event.preventDefault()}
      aria-label={wait.kind === 'approval' ? 'Approval' : 'Question'}
    >
      <h3>
        <Icon name="person" />
        <span>
          {actor ? nameActor(actor) : wait.loop} {WHAT_IT_DOES[wait.kind]}{' '}
          {'action' in wait && <code>{wait.action}</code>}
        </span>
      </h3>
      {difference && <p className="faint">{difference}</p>}
      {'question' in wait && wait.question && <p>{wait.question}</p>}
      {wait.kind !== 'question' && <Params value={wait.kind === 'job' ? wait.job : wait.params} />}
      {!view.control && !boot.can.respond ? (
        <p className="faint">This visualizer only reads the store. Answer where the loop is defined.</p>
      ) : wait.kind === 'approval' ? (
        <Decision wait={wait} isSettled={isSettled} respond={respond} />
      ) : (
        <Answer isResult={wait.kind === 'client'} respond={respond} />
      )}
      {problem && <p role="alert">{problem}</p>}
    </form>
  );
}

type DecisionProps = FormProps & { wait: Extract<OpenWait, { kind: 'approval' }>; isSettled: boolean };

function Decision({ wait, isSettled, respond }: DecisionProps): ReactNode {
  const [reason, setReason] = useState('');
  const [edited, setEdited] = useState<string>();

  function decide({ detail: clicks }: MouseEvent, approved: boolean): void {
    if (clicks > 1) return;
    respond(() => ({
      approved,
      ...(reason && { reason }),
      ...(approved && edited !== undefined && { params: JSON.parse(edited) as JsonObject }),
    }));
  }

  return (
    <>
      {edited !== undefined && (
        <textarea
          aria-label="Params to run with"
          rows={6}
          value={edited}
          onChange={({ target }) => setEdited(target.value)}
        />
      )}
      <div className="line">
        <input
          aria-label="Reason"
          placeholder="Reason (optional)"
          value={reason}
          onChange={({ target }) => setReason(target.value)}
        />
        {wait.editable && edited === undefined && (
          <button type="button" onClick={() => setEdited(JSON.stringify(wait.params, null, 2))}>
            Edit
          </button>
        )}
        <button type="button" disabled={!isSettled} onClick={(event) => decide(event, false)}>
          Deny
        </button>
        <button type="button" className="primary" disabled={!isSettled} onClick={(event) => decide(event, true)}>
          Approve
        </button>
      </div>
    </>
  );
}

function Answer({ isResult, respond }: FormProps & { isResult: boolean }): ReactNode {
  const [text, setText] = useState('');

  return (
    <div className="line">
      <input
        aria-label="Answer"
        placeholder={isResult ? "The tool's result, as JSON" : 'Your answer'}
        value={text}
        onChange={({ target }) => setText(target.value)}
      />
      <button
        type="submit"
        className="primary"
        disabled={!text}
        onClick={() => respond(() => (isResult ? { result: JSON.parse(text) } : { text }))}
      >
        Answer
      </button>
    </div>
  );
}
