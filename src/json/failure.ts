import type { Failure } from '../../machines/outcome.js';

/** Whatever was thrown, as JSON. */
export function failureOf(thrown: unknown): Failure {
  const { name, message } = Object(thrown) as { name?: unknown; message?: unknown };
  return {
    name: typeof name === 'string' ? name : 'Error',
    message: typeof message === 'string' ? message : describe(thrown),
  };
}

function describe(thrown: unknown): string {
  try {
    return typeof thrown === 'object' ? JSON.stringify(thrown) : String(thrown);
  } catch {
    return 'Something was thrown that has no message.';
  }
}

export function errorOf({ name, message }: Failure): Error {
  return Object.assign(new Error(message), { name });
}
