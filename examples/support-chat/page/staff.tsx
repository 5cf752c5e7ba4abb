import type { ServedWait } from 'loopchart/server';
import { type FormEvent, type ReactElement, useEffect, useRef, useState } from 'react';
import { dollars } from '../money.js';
import type { Refund } from '../support.js';

const POLL_MS = 1_000;
const headers = { 'x-user': 'staff', 'content-type': 'application/json' };

type Request = Extract<ServedWait, { kind: 'approval' }>;

export function Staff(): ReactElement {
  // A card stays in its place once it is dealt with. If it left, the next customer's would slide under the pointer.
  const [{ cards, open }, setQueue] = useState({ cards: [] as Request[], open: new Set<string>() });
  const heading = useRef<HTMLHeadingElement>(null);

  useEffect(() => {
    async function read(): Promise<void> {
      const response = await fetch('/api/waits', { headers });
      if (!response.ok) return;
      const waits = ((await response.json()) as ServedWait[]).filter((wait) => wait.kind === 'approval');
      setQueue(({ cards }) => ({
        cards: [...cards, ...waits.filter(({ waitId }) => !cards.some((card) => card.waitId === waitId))],
        open: new Set(waits.map(({ waitId }) => waitId)),
      }));
    }
    // A read that fails is made up for by the next.
    const poll = (): void => void read().catch(() => {});
    poll();
    const timer = setInterval(poll, POLL_MS);
    return () => clearInterval(timer);
  }, []);

  function clear(): void {
    heading.current?.focus();
    setQueue({ cards: cards.filter(({ waitId }) => open.has(waitId)), open });
  }

  return (
    <section aria-label="Staff">
      <div className="bar">
        <h2 ref={heading} tabIndex={-1}>
          Staff queue
        </h2>
        <button type="button" disabled={cards.length === open.size} onClick={clear}>
          Clear finished
        </button>
      </div>
      {cards.map((wait) => (
        <Card key={wait.waitId} wait={wait} isOpen={open.has(wait.waitId)} />
      ))}
      {open.size === 0 && <p className="muted">No refund is waiting.</p>}
    </section>
  );
}

function Card({ wait: { runId, waitId, owner, params }, isOpen }: { wait: Request; isOpen: boolean }): ReactElement {
  const { orderId, cents, item, refundableCents } = params as Refund & { item: string; refundableCents: number };
  const [{ note, isTaken }, setProgress] = useState({ note: '', isTaken: false });
  const form = useRef<HTMLFormElement>(null);

  async function decide(approved: boolean): Promise<void> {
    if (!form.current || (approved && !form.current.reportValidity())) return;
    const fields = new FormData(form.current);
    const refund: Refund = { orderId, cents: Math.round(Number(fields.get('amount')) * 100) };
    const response = { approved, reason: fields.get('reason') || undefined, params: approved ? refund : undefined };
    // The buttons are about to be disabled, so the card itself takes the focus.
    form.current.focus();
    setProgress({ note: 'Sending…', isTaken: true });
    const body = JSON.stringify({ type: 'respond', waitId, response });
    const sent = await fetch(`/api/runs/${runId}`, { method: 'POST', headers, body }).catch(() => undefined);
    const done = approved ? `Approved ${dollars(refund.cents)}.` : 'Denied.';
    setProgress(sent?.ok ? { note: done, isTaken: true } : { note: 'That was not sent. Try again.', isTaken: false });
  }

  return (
    <form
      ref={form}
      className="card"
      tabIndex={-1}
      aria-label={`Refund for ${owner}'s ${item}`}
      data-status={isOpen && !isTaken ? 'waiting' : undefined}
      // Enter in a field decides nothing.
      onSubmit={(event: FormEvent) => event.preventDefault()}
    >
      <strong>
        {owner} asks {dollars(cents)} for the {item}
      </strong>
      <fieldset disabled={isTaken || !isOpen}>
        <label>
          Amount in dollars
          <input
            name="amount"
            type="number"
            required
            min={0.01}
            max={refundableCents / 100}
            step={0.01}
            defaultValue={cents / 100}
          />
        </label>
        <label>
          Reason, which the customer reads
          <input name="reason" />
        </label>
        <div className="bar">
          <button type="button" className="primary" onClick={() => decide(true)}>
            Approve
          </button>
          <button type="button" onClick={() => decide(false)}>
            Deny
          </button>
        </div>
      </fieldset>
      <p role="status" className="muted">
        {isOpen || isTaken ? note || `Order ${orderId}` : 'No longer waiting.'}
      </p>
    </form>
  );
}
