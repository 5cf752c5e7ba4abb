import type { Failure } from '../../../machines/outcome.js';

/** Whatever was thrown, as JSON. */
export function failureOf(thrown: unknown): Failure {
  try {
    const { name, message } = Object(thrown) as { name?: unknown; message?: unknown };
    return {
      name: typeof name === 'string' ? name : 'Error',
      message:
        typeof message === 'string' ? message : String(typeof thrown === 'object' ? JSON.stringify(thrown) : thrown),
    };
  } catch {
    return { name: 'Error', message: 'Something was thrown that has no message.' };
  }
}

export function errorOf({ name, message }: Failure): Error {
  return Object.assign(new Error(message), { name });
}
