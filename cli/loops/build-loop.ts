import type { Loop } from 'loopchart';
import { enterFolder, type Recipe } from '../runs/recipe.js';
import { findLoop } from './find-loop.js';

export interface Built {
  readonly loop: Loop;
  close(): Promise<void>;
}

/** The recipe's loop, with its skills. */
export async function buildLoop(recipe: Recipe): Promise<Built> {
  const { skills: skillsDir, maxIterations } = recipe;
  enterFolder(recipe);
  let loop = await findLoop(recipe.loop);
  const skills = skillsDir ? await (await import('loopchart/node')).loadSkills(skillsDir) : undefined;
  if (skills) loop = (await import('loopchart/loops')).withCapabilities(loop, { skills });
  return { loop: maxIterations ? loop.with({ maxIterations }) : loop, close: async () => {} };
}
