import type { ServedWait } from 'loopchart/server';
import { type ReactElement, useEffect, useState } from 'react';
import { dollars } from '../money.js';

const POLL_MS = 1_000;
const headers = { 'x-user': 'staff', 'content-type': 'application/json' };

export function Staff(): ReactElement {
  const [waits, setWaits] = useState<ServedWait[]>([]);
  const [problem, setProblem] = useState('');
  useEffect(() => {
    // A read that fails is made up for by the next.
    const read = (): void =>
      void fetch('/api/waits', { headers }).then(
        async (response) => response.ok && setWaits(await response.json()),
        () => {},
      );
    read();
    const timer = setInterval(read, POLL_MS);
    return () => clearInterval(timer);
  }, []);

  async function decide({ runId, waitId }: ServedWait, approved: boolean): Promise<void> {
    const body = JSON.stringify({ type: 'respond', waitId, response: { approved } });
    const response = await fetch(`/api/runs/${runId}`, { method: 'POST', headers, body }).catch(() => undefined);
    if (response?.ok) setWaits((open) => open.filter((wait) => wait.waitId !== waitId));
    setProblem(response ? (response.ok ? '' : (await response.json()).message) : 'The server is out of reach.');
  }

  return (
    <section aria-label="Staff">
      <div className="bar">
        <h2>Staff queue</h2>
      </div>
      {waits.length === 0 && <p className="muted">No refund is waiting.</p>}
      {problem && <p role="alert">{problem}</p>}
      {waits.map((wait) => {
        if (wait.kind !== 'approval') return null;
        const { orderId, cents } = wait.params as { orderId: string; cents: number };
        return (
          <article key={wait.waitId}>
            <strong>Refund {dollars(cents)}</strong>
            <p className="muted">
              Order {orderId}, for {wait.owner}
            </p>
            <div className="bar">
              <button type="button" className="primary" onClick={() => decide(wait, true)}>
                Approve
              </button>
              <button type="button" onClick={() => decide(wait, false)}>
                Deny
              </button>
            </div>
          </article>
        );
      })}
    </section>
  );
}
