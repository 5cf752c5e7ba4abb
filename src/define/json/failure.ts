import type { Failure } from '../../../machines/outcome.js';

const MAX_INNER_ERRORS = 3;
const MAX_DEPTH = 3;

/** Whatever was thrown, as JSON. */
export function failureOf(thrown: unknown): Failure {
  try {
    const { name } = Object(thrown) as { name?: unknown };
    return { name: typeof name === 'string' ? name : 'Error', message: messageOf(thrown, 0) };
  } catch {
    return { name: 'Error', message: 'Something was thrown that has no message.' };
  }
}

/** An error with no message, such as Node's for a refused connection, is told by its code and the errors inside it. */
function messageOf(thrown: unknown, depth: number): string {
  const { name, message, code, errors, cause } = Object(thrown) as Record<string, unknown>;
  if (typeof message !== 'string') return String(typeof thrown === 'object' ? JSON.stringify(thrown) : thrown);
  if (message.trim()) return message;
  const inner = depth < MAX_DEPTH ? [errors ?? cause ?? []].flat().slice(0, MAX_INNER_ERRORS) : [];
  const details = [...new Set(inner.map((error) => messageOf(error, depth + 1)))].join('; ');
  return [code, details].filter(Boolean).join(': ') || String(name ?? 'Error');
}

export function errorOf({ name, message }: Failure): Error {
  return Object.assign(new Error(message), { name });
}
