import type { Model } from '../define/model.js';

const RATES = ['input', 'output', 'cached', 'cacheWrite'];

/**
 * Returns what is wrong with a model's `accepts` or `price`, if anything. A misspelt rate would silently make every
 * cost wrong.
 */
export function findModelProblem({ price, accepts = [] }: Pick<Model, 'price' | 'accepts'>): string | undefined {
  if (!Array.isArray(accepts) || accepts.some((type) => !/^[\w-]+\/\S+$/.test(type))) {
    return '"accepts" must be a list of media types, such as ["image/*", "application/pdf"].';
  }
  if (price === undefined) return undefined;
  const given = Object.entries({ ...price }).filter(([, rate]) => rate !== undefined);
  const isSound = given.every(([name, rate]) => RATES.includes(name) && Number.isFinite(rate) && rate >= 0);
  if (isSound && price?.input !== undefined && price.output !== undefined) return undefined;
  return '"price" must be { input, output, cached?, cacheWrite? }, each in dollars for a million tokens.';
}
