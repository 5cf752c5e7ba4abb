// A wait as a form for the client's user, and what they filled in as its answer.
import type { ClientCapabilities, ElicitRequest, ElicitResult } from '@modelcontextprotocol/server';
import { type OpenWait, op, type WaitResponse } from 'loopchart';
import { describeWait } from '../terminal/ask.js';

export function showsForms({ elicitation }: ClientCapabilities = {}): boolean {
  return elicitation !== undefined && (elicitation.form !== undefined || elicitation.url === undefined);
}

export function isForPerson(wait: OpenWait): boolean {
  return wait.kind !== 'job' || Boolean(wait.question);
}

export function plainly(wait: OpenWait): string {
  return describeWait(wait, (_tone, text) => text).replace(/^\? /, '');
}

export function formOf(wait: OpenWait): ElicitRequest {
  // Approval is a field to set: a client that accepts a form unseen must not approve by that.
  const approval = {
    approved: { type: 'boolean', title: 'Approve' },
    reason: { type: 'string', title: 'If not, why?' },
  } as const;
  const requestedSchema =
    wait.kind === 'approval'
      ? { type: 'object' as const, properties: approval, required: ['approved'] }
      : {
          type: 'object' as const,
          properties: { text: { type: 'string', title: 'Answer' } as const },
          required: ['text'],
        };
  return { method: 'elicitation/create', params: { mode: 'form', message: plainly(wait), requestedSchema } };
}

/** Nothing if the form was dismissed, or came back without its answer. */
export function responseOf(wait: OpenWait, filled: unknown): WaitResponse | undefined {
  const { action, content } = Object(filled) as Partial<ElicitResult>;
  if (action === 'decline')
    return wait.kind === 'approval' ? { approved: false } : op.Continue({ feedback: 'The user declined to answer.' });
  if (action !== 'accept') return undefined;
  const { approved, reason, text } = content ?? {};
  if (wait.kind !== 'approval') return typeof text === 'string' ? { text } : undefined;
  return typeof approved === 'boolean' ? { approved, reason: typeof reason === 'string' ? reason : '' } : undefined;
}
