import { createRuntime, type JsonObject, type Runtime, type RuntimeOptions } from 'loopchart';
import { announce } from '../loops/announce.js';
import { type Built, buildLoop } from '../loops/build-loop.js';
import type { Archive } from './archive.js';
import { modelsOf, withEnvironment } from './models.js';
import { metaOf, type Recipe } from './recipe.js';
import { seal } from './seal.js';

/** A recipe, made ready to run. */
export interface Setup extends Built {
  readonly recipe: Recipe;
  readonly runtime: Runtime;
  readonly hasModel: boolean;
  /** For a new run or a fork, to record what it was built from. */
  meta(): JsonObject | undefined;
  announce(runId: string): void;
}

export async function setUp(
  given: Recipe,
  archive: Archive | undefined,
  watch: RuntimeOptions['watch'],
): Promise<Setup> {
  const recipe = withEnvironment(given);
  const models = await modelsOf(recipe);
  const store = await archive?.open();
  const built = await buildLoop(recipe);
  return {
    ...built,
    recipe,
    runtime: createRuntime({ ...models.options, store, artifacts: archive?.artifacts, watch }),
    hasModel: models.label !== undefined,
    meta: () => archive && metaOf(recipe, seal(recipe)),
    announce: (runId) => announce(built.loop.name, recipe, models.label ?? 'no LLM', archive && `run ${runId}`),
  };
}
