// The model sees `[masked-1]` where the request has a credential, and writes the same to mean it.
import { clip, MASK, type SavedSecrets, Secrets } from 'loopchart';
import { type HttpRequest, wireText } from './request/request.js';
import type { Session } from './setup.js';

const SHOWN_REQUEST = 3_000;

export function unmask(text: string, { numbered }: SavedSecrets): string {
  return text.replace(MASK, (mask, number) => numbered[Number(number) - 1] ?? mask);
}

/** The vars that make this the request under test. */
export function adopt(request: HttpRequest, known: SavedSecrets): Pick<Session, 'request' | 'secrets' | 'baseline'> {
  const text = wireText(request);
  const secrets = new Secrets(known).learn(text);
  // For the numbers that it gives out.
  secrets.mask(text);
  return { request, secrets: secrets.save(), baseline: null };
}

export function maskedRequest(request: HttpRequest, known: SavedSecrets, maxLength = SHOWN_REQUEST): string {
  return clip(new Secrets(known).maskInPassing(wireText(request)), maxLength);
}
