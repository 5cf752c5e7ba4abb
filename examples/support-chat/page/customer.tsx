import { useThread } from 'loopchart/react';
import { type ReactElement, useState } from 'react';
import { dollars } from '../money.js';

const SUGGESTIONS: Record<string, string[]> = {
  ann: ['What did I buy?', 'The kettle leaks. Please refund it.'],
  bob: ['What did I buy?', 'I want to return the lamp.'],
};

export function Customer({ name, signIn }: { name: string; signIn(name: string): void }): ReactElement {
  const { messages, reply, waits, status, vars, error, reconnecting, send, cancel } = useThread<{
    refundedCents: number;
  }>('/api/threads/support', { headers: { 'x-user': name } });
  const [draft, setDraft] = useState('');
  async function submit(): Promise<void> {
    setDraft('');
    if (!(await send(draft))) setDraft(draft);
  }
  return (
    <section aria-label="Customer">
      <div className="bar">
        <h2>Customer</h2>
        {vars?.refundedCents ? <span className="muted">{dollars(vars.refundedCents)} refunded</span> : null}
        <select aria-label="Signed in as" value={name} onChange={(event) => signIn(event.target.value)}>
          <option value="ann">ann</option>
          <option value="bob">bob</option>
        </select>
      </div>
      <div className="scroll">
        <div role="log">
          {messages.map(
            ({ id, role, text }) =>
              text && (
                <p key={id} className={role}>
                  {text}
                </p>
              ),
          )}
          {reply && <p className="assistant streaming">{reply}</p>}
          {status === 'running' && !reply && <span className="muted">Working…</span>}
          {waits.length > 0 && <span className="waiting">Waiting for the staff to approve your refund.</span>}
        </div>
      </div>
      {(error || reconnecting) && <p role="alert">{reconnecting ? 'Reconnecting…' : error?.message}</p>}
      <div className="suggestions">
        {SUGGESTIONS[name]?.map((text) => (
          <button type="button" key={text} onClick={() => send(text)}>
            {text}
          </button>
        ))}
      </div>
      <form
        className="bar"
        onSubmit={(event) => {
          event.preventDefault();
          void submit();
        }}
      >
        <input
          aria-label="Message"
          placeholder="Write a message"
          value={draft}
          onChange={(event) => setDraft(event.target.value)}
        />
        {(status === 'running' || status === 'waiting') && (
          <button type="button" onClick={cancel}>
            Stop
          </button>
        )}
        <button type="submit" className="primary" disabled={!draft.trim()}>
          Send
        </button>
      </form>
    </section>
  );
}
