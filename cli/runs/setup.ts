import { createRuntime, type JsonObject, type Runtime, type RuntimeOptions } from 'loopchart';
import { announce } from '../loops/announce.js';
import { type Built, buildLoop } from '../loops/build-loop.js';
import { isPath } from '../loops/find-loop.js';
import type { Archive } from './archive.js';
import { type BuildConfig, metaOf } from './build-config.js';
import { modelsOf, withEnvironment } from './models.js';
import { sign } from './signature.js';

/** A config, made ready to run. */
export interface Setup extends Built {
  readonly config: BuildConfig;
  readonly runtime: Runtime;
  readonly hasModel: boolean;
  /** For a new run or a fork, to record what it was built from. */
  meta(): JsonObject | undefined;
  announce(id: string, kind?: 'run' | 'thread'): void;
}

export async function setUp(
  given: BuildConfig,
  archive: Archive | undefined,
  watch: RuntimeOptions['watch'],
): Promise<Setup> {
  const config = withEnvironment(given);
  const models = await modelsOf(config);
  const store = await archive?.open();
  const built = await buildLoop(config);
  const hasNone = models.label === undefined && isPath(config.loop);
  const own = hasNone ? await (await import('../loops/load-module.js')).loadEvalModels(config.loop) : {};
  const label = models.label ?? (own.model || own.models ? "the eval's model" : undefined);
  return {
    ...built,
    config,
    runtime: createRuntime({ ...models.options, ...own, store, artifacts: archive?.artifacts, watch }),
    hasModel: label !== undefined,
    meta: () => archive && metaOf(config, sign(config)),
    announce: (id, kind = 'run') => announce(built.loop.name, config, label ?? 'no LLM', archive && `${kind} ${id}`),
  };
}
