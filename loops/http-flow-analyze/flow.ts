import { snippet } from '../shared/http/message.js';
import type { RawFlow, Texts } from './har.js';

/** A request and its response, masked. */
export interface Flow extends Texts, Pick<RawFlow, 'status' | 'ms' | 'bytes'> {
  /** Its place in the file, from 1. */
  readonly id: number;
}

export function hasFailed({ status }: Flow): boolean {
  return status === 0 || status >= 400;
}

export function lineOf(flow: Flow): string {
  const facts = [statusOf(flow), snippet(flow.type, 40), `${flow.bytes} bytes`, flow.ms > 0 && `${flow.ms} ms`];
  return `#${flow.id} ${snippet(`${flow.method} ${flow.url}`, 160)} → ${facts.filter(Boolean).join(', ')}`;
}

export function requestOf({ method, url, requestHeaders, requestBody }: Flow): string {
  return messageOf(`${method} ${url}`, requestHeaders, requestBody);
}

export function responseOf(flow: Flow): string {
  const body = flow.responseBody || (flow.bytes > 0 ? '(The file does not include this body.)' : '');
  return messageOf(statusOf(flow), flow.responseHeaders, body);
}

function statusOf({ status, outcome }: Flow): string {
  return `${status || 'no response'} ${snippet(outcome, 60)}`.trim();
}

function messageOf(firstLine: string, headers: string, body: string): string {
  return [firstLine, headers, body && `\n${body}`].filter(Boolean).join('\n');
}
