import type { Session } from './setup.js';

const DESTRUCTIVE = /^(?:PUT|PATCH|DELETE)$/i;

/** Throws, in words for a model, at a method that replaces or removes data, unless the user has brought it up. */
export function checkMethod(method: string, { request, task }: Session): void {
  const name = method.trim().toUpperCase();
  if (!DESTRUCTIVE.test(name) || request?.method === name || new RegExp(`\\b${name}\\b`).test(task)) return;
  throw new Error(`${name} may destroy data, and neither the user nor their request uses it. Leave it out.`);
}
