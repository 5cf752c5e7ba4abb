import type { Failure } from '../../../machines/outcome.js';

const MAX_INNER_ERRORS = 3;
const MAX_DEPTH = 3;

/** Converts whatever was thrown to a name and a message. */
export function toFailure(thrown: unknown): Failure {
  try {
    const { name } = Object(thrown) as { name?: unknown };
    return { name: typeof name === 'string' ? name : 'Error', message: readErrorMessage(thrown, 0) };
  } catch {
    return { name: 'Error', message: 'Something was thrown that has no message.' };
  }
}

/**
 * Finds the message of an error. If it has none, as with Node's for a refused connection, its code and its inner errors
 * are used.
 */
function readErrorMessage(thrown: unknown, depth: number): string {
  const { name, message, code, errors, cause } = Object(thrown) as Record<string, unknown>;
  if (typeof message !== 'string') return String(typeof thrown === 'object' ? JSON.stringify(thrown) : thrown);
  if (message.trim()) return message;
  const inner = depth < MAX_DEPTH ? [errors ?? cause ?? []].flat().slice(0, MAX_INNER_ERRORS) : [];
  const details = [...new Set(inner.map((error) => readErrorMessage(error, depth + 1)))].join('; ');
  return [code, details].filter(Boolean).join(': ') || String(name ?? 'Error');
}

export function toError({ name, message }: Failure): Error {
  return Object.assign(new Error(message), { name });
}
