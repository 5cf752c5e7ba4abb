import { snippet } from '../shared/http/message.js';
import type { RawFlow, Texts } from './har.js';

/** A request and its response, masked. The fields are what lists show, and a long one is cut. */
export interface Flow
  extends Pick<Texts, 'method' | 'url' | 'started' | 'type' | 'outcome'>,
    Pick<RawFlow, 'status' | 'ms' | 'bytes'> {
  /** Its place in the file, from 1. */
  readonly id: number;
  /** Its `Texts`, as bytes: these stay off the heap, where 200 MB of text can take twice that. */
  readonly packed: Uint8Array;
}

export const MAX_LISTED_URL = 300;

export function flowWith({ id, status, ms, bytes }: Pick<Flow, 'id' | 'status' | 'ms' | 'bytes'>, texts: Texts): Flow {
  // A slice would keep all of its text in memory.
  const start = (text: string, length = 60): string =>
    text.length > length ? structuredClone(text.slice(0, length)) : text;
  const { method, url, started, type, outcome } = texts;
  const listed = {
    method: start(method),
    url: start(url, MAX_LISTED_URL),
    started: start(started),
    type: start(type, 100),
    outcome: start(outcome),
  };
  return { id, status, ms, bytes, ...listed, packed: new TextEncoder().encode(JSON.stringify(texts)) };
}

export function textsOf({ packed }: Flow): Texts {
  return JSON.parse(new TextDecoder().decode(packed));
}

export function hasFailed({ status }: Flow): boolean {
  return status === 0 || status >= 400;
}

export function lineOf(flow: Flow): string {
  const facts = [statusOf(flow), snippet(flow.type, 40), `${flow.bytes} bytes`, flow.ms > 0 && `${flow.ms} ms`];
  return `#${flow.id} ${snippet(`${flow.method} ${flow.url}`, 160)} → ${facts.filter(Boolean).join(', ')}`;
}

export function requestOf(flow: Flow): string {
  const { method, url, requestHeaders, requestBody } = textsOf(flow);
  return messageOf(`${method} ${url}`, requestHeaders, requestBody);
}

export function responseOf(flow: Flow): string {
  const { responseHeaders, responseBody } = textsOf(flow);
  const body = responseBody || (flow.bytes > 0 ? '(The file does not include this body.)' : '');
  return messageOf(statusOf(flow), responseHeaders, body);
}

function statusOf({ status, outcome }: Flow): string {
  return `${status || 'no response'} ${snippet(outcome, 60)}`.trim();
}

function messageOf(firstLine: string, headers: string, body: string): string {
  return [firstLine, headers, body && `\n${body}`].filter(Boolean).join('\n');
}
