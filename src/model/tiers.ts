import type { Model } from '../define/model.js';
import { problemWithModel } from './check-model.js';

/** One model, or a fallback order. */
export type Models = Model | readonly Model[];

export interface ModelOptions {
  /**
   * Takes the turns, and is each tier's default. A list is a fallback order, and may mix protocols. After a transient
   * failure the next is asked at once, and the next turn starts from the first again. After a fatal one, the run skips
   * that model.
   */
  readonly model?: Models;
  /** The tiers that forge calls and guards ask. Each is `model` unless set, and may be a list. */
  readonly models?: { readonly speed?: Models; readonly quality?: Models };
}

export type Tiers = Readonly<Record<'main' | 'speed' | 'quality', readonly Model[]>>;

export const NO_MODEL = 'No model is set. Pass one, as in createRuntime({ model: openaiModel({ model: "…" }) }).';

export function tiersOf({ model, models: { speed, quality } = {} }: ModelOptions): Tiers {
  const main = model ?? quality ?? speed;
  return { main: listOf(main), speed: listOf(speed ?? main), quality: listOf(quality ?? main) };
}

/** Without a price, a budget in dollars would never run out. */
export function checkPrices(tiers: Tiers, loop: string): void {
  const unpriced = Object.values(tiers)
    .flat()
    .find(({ price }) => !price);
  if (!unpriced) return;
  throw new TypeError(
    `"${loop}" has a budget in usd, but the model "${unpriced.name}" has no "price". Give it one, in dollars for a million tokens: { input, output }.`,
  );
}

export function allModelsOf(tiers: Tiers): Model[] {
  return [...new Set(Object.values(tiers).flat())];
}

function listOf(models: Models = []): readonly Model[] {
  const list = [models].flat();
  if (list.some((model) => typeof model?.generate !== 'function')) {
    throw new TypeError('A model is an object with a generate method, such as openaiModel({ model: "…" }) gives.');
  }
  for (const model of list) {
    const problem = problemWithModel(model);
    if (problem) throw new TypeError(`The model "${model.name}": ${problem}`);
  }
  return list;
}
