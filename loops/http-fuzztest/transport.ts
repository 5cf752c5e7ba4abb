// One request on one connection. Not `fetch`, which tidies paths, adds headers, and drops or forbids others.
import type { IncomingMessage } from 'node:http';
import type { Readable } from 'node:stream';
import { bodyText, type Header } from '../shared/http/message.js';
import { type HttpRequest, wireHeaders } from './request/request.js';

export const MAX_BODY_BYTES = 262_144;

export interface HttpResponse {
  /** 0 if none came. */
  readonly status: number;
  readonly headers: readonly Header[];
  readonly body: string;
  readonly bytes: number;
  /** Whether the body goes on past `MAX_BODY_BYTES`. */
  readonly isCut: boolean;
  /** Why there was no response, or only a part of one. */
  readonly failure: string;
  readonly ms: number;
}

export function canSend(): boolean {
  return typeof globalThis.process?.getBuiltinModule === 'function';
}

/** Throws only when `signal` aborts: a service's failure is a result. */
export async function transmit(request: HttpRequest, timeoutMs: number, signal: AbortSignal): Promise<HttpResponse> {
  const started = performance.now();
  const ending = new AbortController();
  const timer = setTimeout(() => ending.abort(), timeoutMs);
  const chunks: Buffer[] = [];
  let head: IncomingMessage | undefined;
  let bytes = 0;
  let failure = '';
  try {
    head = await open(request, AbortSignal.any([signal, ending.signal]));
    for await (const chunk of decompressed(head)) {
      chunks.push(chunk);
      bytes += chunk.length;
      if (bytes > MAX_BODY_BYTES) break;
    }
  } catch (error) {
    signal.throwIfAborted();
    const { code, message } = error as { code?: string; message: string };
    // A response with no body, as to HEAD, may name a compression all the same.
    const isEmpty = code === 'Z_BUF_ERROR' && bytes === 0;
    if (!isEmpty) failure = ending.signal.aborted ? `timed out after ${timeoutMs} ms` : (code ?? message);
  } finally {
    clearTimeout(timer);
    head?.destroy();
  }
  const raw = head?.rawHeaders ?? [];
  const kept = Buffer.concat(chunks).subarray(0, MAX_BODY_BYTES);
  return {
    status: head?.statusCode ?? 0,
    headers: raw.flatMap((name, at): Header[] => (at % 2 === 0 ? [[name, raw[at + 1] ?? '']] : [])),
    body: bodyText(kept),
    bytes: kept.length,
    isCut: bytes > MAX_BODY_BYTES,
    failure,
    ms: Math.round(performance.now() - started),
  };
}

function open(request: HttpRequest, signal: AbortSignal): Promise<IncomingMessage> {
  const { protocol, hostname, port } = new URL(request.origin);
  const host = hostname.replace(/^\[|\]$/g, '');
  const client = protocol === 'https:' ? process.getBuiltinModule('node:https') : process.getBuiltinModule('node:http');
  const settings = {
    host,
    port,
    // Left out, the certificate would be checked against the Host header.
    servername: process.getBuiltinModule('node:net').isIP(host) ? '' : host,
    method: request.method,
    path: request.target,
    // As a list, they go out in order and with none added. Node writes each character as one byte.
    headers: wireHeaders(request).flatMap(([name, value]) => [name, Buffer.from(value).toString('latin1')]),
    // A connection of its own, and no proxy.
    agent: false,
    signal,
  };
  return new Promise((resolve, reject) => {
    client
      .request(settings, resolve)
      .on('error', reject)
      .on('close', () => reject(new Error('the connection was closed')))
      .end(request.body ? Buffer.from(request.body) : undefined);
  });
}

function decompressed(response: IncomingMessage): Readable {
  const encoding = response.headers['content-encoding']?.toLowerCase() ?? '';
  if (!['gzip', 'deflate', 'br'].includes(encoding)) return response;
  const zlib = process.getBuiltinModule('node:zlib');
  // The reader of the last stream gets any error.
  return process
    .getBuiltinModule('node:stream')
    .pipeline(response, encoding === 'br' ? zlib.createBrotliDecompress() : zlib.createUnzip(), () => {});
}
