// Reads the fields of a server's response, any of which may be missing or of another type.
import type { Json } from '../../../machines/json.js';
import type { ResponseFacts, ServerAddress } from '../../define/model.js';

const longestName = 200;

export function parseServerAddress(url: string): ServerAddress {
  const { hostname, port, protocol } = new URL(url);
  return { address: hostname.replace(/^\[|\]$/g, ''), port: Number(port || (protocol === 'http:' ? 80 : 443)) };
}

/** Returns the response's id and model, or undefined if neither has any text, as in Azure's first chunk. */
export function readResponseFacts(id: unknown, model: unknown): ResponseFacts | undefined {
  const facts: { id?: string; model?: string } = {};
  if (isFilledText(id)) facts.id = id.slice(0, longestName);
  if (isFilledText(model)) facts.model = model.slice(0, longestName);
  return facts.id || facts.model ? facts : undefined;
}

export function isFilledText(value: unknown): value is string {
  return typeof value === 'string' && value !== '';
}

export function readTokenCount(value: unknown): number {
  return typeof value === 'number' && value > 0 ? value : 0;
}

/** Gives `undefined` if the text isn't JSON. */
export function parseJson(text: string): Json | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
