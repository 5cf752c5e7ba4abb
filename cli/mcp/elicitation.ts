// A wait as a form for the client's user, and what they filled in as its answer.

import type { ClientCapabilities, ElicitRequest, ElicitResult } from '@modelcontextprotocol/server';
import { type OpenWait, op, type WaitResponse } from 'loopchart';
import { takesDecision, WAIT_KINDS } from '../../machines/wait.js';
import { describeWait, parseParams } from '../terminal/ask.js';
import { oneLine } from '../terminal/text.js';

const TITLES: Readonly<Record<string, string>> = { approved: 'Approve', reason: 'If not, why?', text: 'Answer' };

/** A form's fields are flat, so params are written as text. */
const PARAMS_FIELD = { type: 'string', title: 'To change the params, write all of them here as JSON' } as const;

export function showsForms({ elicitation }: ClientCapabilities = {}): boolean {
  return elicitation !== undefined && (elicitation.form !== undefined || elicitation.url === undefined);
}

export function isForPerson(wait: OpenWait): boolean {
  return wait.kind !== 'job' || Boolean(wait.question);
}

export function plainly(wait: OpenWait): string {
  return describeWait(wait, (_tone, text) => text).replace(/^\? /, '');
}

/**
 * Builds the form for a wait. The form of an `editable` action has a field for other params. `problem` says why the
 * last answer to this form was refused.
 */
export function formOf(wait: OpenWait, problem?: string): ElicitRequest {
  // Approval is a field to set: a client that accepts a form unseen must not approve by that.
  const { properties, required } = WAIT_KINDS[wait.kind].reply;
  const fields = Object.entries(properties).map(([name, field]) => [name, { ...field, title: TITLES[name] }]);
  if (wait.kind === 'approval' && wait.editable) fields.push(['params', PARAMS_FIELD]);
  const message = [problem && oneLine(problem), plainly(wait)].filter(Boolean).join('\n');
  const requestedSchema = { type: 'object' as const, properties: Object.fromEntries(fields), required: [...required] };
  return { method: 'elicitation/create', params: { mode: 'form', message, requestedSchema } };
}

/** Nothing if the form was dismissed, or came back without its answer. */
export function responseOf(wait: OpenWait, filled: unknown): WaitResponse | { readonly problem: string } | undefined {
  const { action, content } = Object(filled) as Partial<ElicitResult>;
  if (action === 'decline')
    return takesDecision(wait) ? { approved: false } : op.Continue({ feedback: 'The user declined to answer.' });
  if (action !== 'accept') return undefined;
  const { approved, reason, text, params } = content ?? {};
  if (!takesDecision(wait)) return typeof text === 'string' ? { text } : undefined;
  if (typeof approved !== 'boolean') return undefined;
  const decision = { approved, reason: typeof reason === 'string' ? reason : '' };
  if (!approved || !String(params ?? '').trim()) return decision;
  const written = parseParams(String(params));
  return written ? { ...decision, approved, params: written } : { problem: 'The params are not a JSON object.' };
}
