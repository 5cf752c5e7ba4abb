import type { Model } from '../define/model.js';
import { findModelProblem } from './check-model.js';

/** One model, or a fallback order. */
export type Models = Model | readonly Model[];

export interface ModelOptions {
  /**
   * The model that takes the turns, and any forge call whose tier isn't in `models`.
   *
   * A list is a fallback order, and may mix protocols. After a transient failure the next model is asked at once, and
   * the next turn starts from the first again. After a fatal failure, the run skips that model from then on.
   */
  readonly model?: Models;
  /**
   * More models or fallback orders, each under a key. A run can choose one with its `model` option. The keys `speed`
   * and `quality` also set the tiers that forge calls and guards ask, and each tier defaults to the run's own model.
   */
  readonly models?: { readonly speed?: Models; readonly quality?: Models; readonly [key: string]: Models | undefined };
}

export interface Tiers extends Readonly<Record<'main' | 'speed' | 'quality', readonly Model[]>> {
  /** All the models that a run may choose from. A replay has none, since it asks no real model. */
  readonly options?: ModelOptions;
}

export const NO_MODEL = 'No model is set. Pass one, as in createRuntime({ model: openaiModel({ model: "…" }) }).';

export function buildTiers({ model, models = {} }: ModelOptions): Tiers {
  for (const one of Object.values(models)) checkModels(one);
  return buildTiersAround(model ?? models.quality ?? models.speed, { model, models });
}

function buildTiersAround(main: Models | undefined, options: ModelOptions): Tiers {
  const { speed = main, quality = main } = options.models ?? {};
  return { main: checkModels(main), speed: checkModels(speed), quality: checkModels(quality), options };
}

/**
 * Returns the tiers for a run that has chosen a model, by its key or its name. If that model is gone, no other takes
 * the run's turns.
 */
export function chooseTiers(tiers: Tiers, chosen: string | undefined): Tiers {
  return chosen === undefined || !tiers.options ? tiers : buildTiersAround(findModels(tiers, chosen), tiers.options);
}

/** Returns an error message if the runtime has no model with this key or name. */
export function explainUnknownModel(tiers: Tiers, chosen: string | undefined): string | undefined {
  if (chosen === undefined || !tiers.options || findModels(tiers, chosen)) return undefined;
  const known = new Set([...Object.keys(tiers.options.models ?? {}), ...listAllModels(tiers).map(({ name }) => name)]);
  return `The runtime has no model "${chosen}". Add it to "models", or use one of: ${[...known].join(', ') || 'none'}.`;
}

function findModels(tiers: Tiers, chosen: string): Models | undefined {
  const byKey = Object.entries(tiers.options?.models ?? {}).find(([key]) => key === chosen)?.[1];
  return byKey ?? listAllModels(tiers).find(({ name }) => name === chosen);
}

/** Throws unless every model has a price, without which a budget in dollars would never run out. */
export function checkPrices({ main, speed, quality }: Tiers, loop: string): void {
  const unpriced = [...main, ...speed, ...quality].find(({ price }) => !price);
  if (!unpriced) return;
  throw new TypeError(
    `"${loop}" has a budget in usd, but the model "${unpriced.name}" has no "price". Give it one, in dollars for a million tokens: { input, output }.`,
  );
}

export function listAllModels({ main, speed, quality, options: { model, models } = {} }: Tiers): Model[] {
  return [...new Set([model, main, speed, quality, ...Object.values(models ?? {})].flatMap((one) => one ?? []))];
}

function checkModels(models: Models = []): readonly Model[] {
  const list = [models].flat();
  if (list.some((model) => typeof model?.generate !== 'function')) {
    throw new TypeError('A model is an object with a generate method, such as openaiModel({ model: "…" }) gives.');
  }
  for (const model of list) {
    const problem = findModelProblem(model);
    if (problem) throw new TypeError(`The model "${model.name}": ${problem}`);
  }
  return list;
}
