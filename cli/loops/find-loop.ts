import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { Loop } from 'loopchart';
import { UsageError } from '../exit.js';

/** A shipped loop's name has no dot or slash. Code is never run for a bare name. */
export function isPath(target: string): boolean {
  return /[./\\]/.test(target);
}

/** The same loop, from any folder. */
export function anchored(target: string): string {
  return isPath(target) ? resolve(target) : target;
}

export async function findLoop(target: string): Promise<Loop> {
  if (isPath(target)) return (await import('./load-module.js')).loadLoop(target);
  const { shippedLoops } = await import('loopchart/loops');
  const loop = shippedLoops.find(({ name }) => name === target.replaceAll('-', '_'));
  if (loop) return loop;
  const names = shippedLoops.filter(({ hidden }) => !hidden).map(({ name }) => name);
  const advice = existsSync(target)
    ? `For the one in this folder, use ./${target}`
    : `Use ${names.join(', ')}, or a module's path.`;
  throw new UsageError(`There is no loop "${target}". ${advice}`);
}
