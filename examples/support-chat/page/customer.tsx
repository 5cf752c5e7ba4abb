import { type ThreadError, useThread } from 'loopchart/react';
import { type FormEvent, type ReactElement, useRef, useState } from 'react';
import { dollars } from '../money.js';
import type { SupportVars } from '../support.js';
import { Reply } from './reply.js';

const GUEST = `guest-${crypto.randomUUID()}`;
const SUGGESTIONS = ['What did I buy?', 'I want a refund.', 'What is your returns policy?'];

export function Customer({ name, signIn }: { name: string; signIn(name: string): void }): ReactElement {
  const { messages, waits, vars, error, reconnecting, send, respond, cancel } = useThread<SupportVars>(
    '/api/threads/support',
    { headers: { 'x-user': name } },
  );
  const [draft, setDraft] = useState('');
  const field = useRef<HTMLInputElement>(null);

  const last = messages.at(-1);
  const isReplying = last !== undefined && (last.role === 'user' || ['running', 'waiting'].includes(last.status));
  const question = waits.find(({ kind, runId }) => kind === 'question' && runId === last?.runId);
  const refunded = vars?.refunds?.reduce((sum, { cents }) => sum + cents, 0);

  // The pressed button is about to vanish or be disabled, which would leave the keyboard nowhere.
  const focusField = (): void => field.current?.focus();

  async function submit(event: FormEvent): Promise<void> {
    event.preventDefault();
    focusField();
    setDraft('');
    const isSent = await (question ? respond(question.waitId, { text: draft }) : send(draft));
    if (!isSent) setDraft((typedSince) => typedSince || draft);
  }

  function stop(runId: string): void {
    focusField();
    // A message that is still on its way has no run yet.
    void (runId ? cancel(runId) : cancel());
  }

  return (
    <section aria-label="Customer">
      <div className="bar">
        <h2>Customer</h2>
        {refunded ? <span className="muted">{dollars(refunded)} refunded</span> : null}
        <select
          aria-label="Signed in as"
          value={name}
          onChange={(event) => {
            setDraft('');
            signIn(event.target.value);
          }}
        >
          <option value="ann">ann</option>
          <option value="bob">bob</option>
          <option value={name.startsWith('guest-') ? name : GUEST}>a guest</option>
        </select>
      </div>
      <div className="scroll">
        <div role="log">
          {messages.map((message) =>
            message.role === 'user' ? (
              <p key={message.id} className="user">
                {message.text}
              </p>
            ) : (
              <Reply key={message.id} message={message} stop={() => stop(message.runId)} />
            ),
          )}
          {isReplying && (last.role === 'user' || last.status === 'running') && <span className="muted">Working…</span>}
        </div>
      </div>
      {reconnecting ? <p role="status">Reconnecting…</p> : error?.code && <p role="alert">{describeError(error)}</p>}
      <div className="suggestions">
        {SUGGESTIONS.map((text) => (
          <button type="button" key={text} onClick={() => send(text)}>
            {text}
          </button>
        ))}
      </div>
      <form className="bar" onSubmit={submit}>
        <input
          ref={field}
          aria-label="Message"
          placeholder={question ? 'Write your answer' : 'Write a message'}
          value={draft}
          onChange={(event) => setDraft(event.target.value)}
        />
        {isReplying && (
          <button type="button" onClick={() => stop(last.runId)}>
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

/** A failed run has no `code`, and its own message tells of it. */
function describeError({ code }: ThreadError): string {
  if (code === 'unreachable') return "We can't be reached, so that wasn't sent. Check your connection and try again.";
  if (code === 'http_401') return 'Please sign in again.';
  if (code === 'http_409') return 'That has been dealt with already.';
  if (code === 'http_413') return 'That message is too long.';
  if (code === 'http_429') return 'Please wait for our reply before you send more.';
  return 'Something went wrong on our side. Please try again.';
}
