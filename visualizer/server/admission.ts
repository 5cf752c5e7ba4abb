import { timingSafeEqual } from 'node:crypto';
import type { IncomingMessage } from 'node:http';

/** Why a request is turned away. Any web page can send one to 127.0.0.1, and any user of the machine can. */
export function refusalOf({ headers, socket }: IncomingMessage, url: URL, token: string): string | undefined {
  const ownHosts = ['127.0.0.1', 'localhost'].map((name) => new URL(`http://${name}:${socket.localPort}`).host);
  if (!ownHosts.includes(headers.host ?? '')) return 'This host name is not served.';
  if (headers.origin !== undefined && headers.origin !== `http://${headers.host}`) return 'This origin is not served.';
  const given = Buffer.from(url.searchParams.get('token') ?? '');
  if (given.length !== token.length || !timingSafeEqual(given, Buffer.from(token)))
    return 'The token is missing or out of date. Open the whole URL that the visualizer printed when it started.';
  return undefined;
}
