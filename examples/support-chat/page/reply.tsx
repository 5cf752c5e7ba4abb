// One reply of the assistant, drawn from its parts. They are the same while it streams and after a reload.
import type { ActionPart, AssistantMessage, MessagePart } from 'loopchart';
import type { ReactElement, ReactNode } from 'react';
import { dollars } from '../money.js';
import type { Order } from '../shop.js';
import type { Refund } from '../support.js';

export function Reply({ message, stop }: { message: AssistantMessage; stop(): void }): ReactElement {
  const { parts, status } = message;
  const shown = status === 'failed' ? parts.filter(({ type }) => type !== 'text') : parts;
  return (
    <>
      {shown.map((part, index) => (
        <Part key={index} part={part} hasEnded={status !== 'running' && status !== 'waiting'} stop={stop} />
      ))}
      {status === 'cancelled' && <p className="muted">Stopped. {describeStop(parts)}</p>}
      {status === 'failed' && <p className="failed">Sorry, we couldn't finish this reply. Please try again.</p>}
    </>
  );
}

type PartProps<Part> = { part: Part; hasEnded: boolean; stop(): void };

function Part({ part, ...rest }: PartProps<MessagePart>): ReactNode {
  switch (part.type) {
    case 'text':
      return <p className="assistant">{part.text}</p>;
    case 'question':
      return (
        <>
          <p className="assistant">{part.text}</p>
          {part.answer !== undefined && <p className="user">{part.answer}</p>}
        </>
      );
    case 'source':
      return (
        <p className="muted">
          Source:{' '}
          <a href={part.url} target="_blank" rel="noreferrer">
            {part.title}
          </a>
        </p>
      );
    case 'action':
      if (part.name === 'refund') return <RefundCard part={part} {...rest} />;
      return part.status === 'done' && <OrdersCard orders={part.result as Order[]} />;
    default:
      return null;
  }
}

function OrdersCard({ orders }: { orders: readonly Order[] }): ReactElement {
  return (
    <article aria-label="Your orders">
      <strong>Your orders</strong>
      {orders.map(({ id, item, cents, refunded }) => (
        <p key={id}>
          {item}, {dollars(cents)}
          {refunded > 0 && <span className="muted"> ({dollars(refunded)} refunded)</span>}
        </p>
      ))}
    </article>
  );
}

const REFUND_STATES: Record<ActionPart['status'], string> = {
  waiting: 'Waiting for our staff',
  started: 'Being paid',
  done: 'Paid',
  denied: 'Declined',
  failed: 'Not paid',
  skipped: 'Not paid',
};

function RefundCard({ part: { params, status, approval }, hasEnded, stop }: PartProps<ActionPart>): ReactNode {
  if (!params) return null;
  const { orderId, cents } = params as Refund;
  return (
    <article aria-label="Refund" data-status={status}>
      <strong>
        Refund of {dollars(cents)} for order {orderId}
      </strong>
      <p>{status === 'started' && hasEnded ? 'May have been paid' : REFUND_STATES[status]}</p>
      {approval?.reason && <p className="muted">Our staff wrote: {approval.reason}</p>}
      {status === 'waiting' && (
        <button type="button" onClick={stop}>
          Withdraw
        </button>
      )}
    </article>
  );
}

function describeStop(parts: readonly MessagePart[]): string {
  return parts
    .filter((part) => part.type === 'action')
    .filter(({ name, params }) => name === 'refund' && params)
    .map(({ status, params }) => {
      const amount = dollars((params as Refund).cents);
      if (status === 'done') return `${amount} had already been paid.`;
      if (status === 'started') return `${amount} may have been paid. Ask for your orders to see.`;
      return status === 'skipped' ? `Your request for ${amount} was withdrawn.` : '';
    })
    .join(' ');
}
