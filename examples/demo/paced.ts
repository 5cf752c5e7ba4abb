import { setTimeout as sleep } from 'node:timers/promises';
import type { Model, ModelDelta } from 'loopchart';

const FIRST_TOKEN_MS = 500;
const DELTA_MS = 28;

/** The same model, at a speed that one can watch. */
export function paced(model: Model): Model {
  return {
    name: model.name,
    async generate(request, onDelta) {
      const deltas: ModelDelta[] = [];
      const end = await model.generate(request, (delta) => deltas.push(delta));
      for (const [index, delta] of deltas.entries()) {
        await sleep(index === 0 ? FIRST_TOKEN_MS : DELTA_MS, undefined, { signal: request.signal });
        onDelta(delta);
      }
      return end;
    },
  };
}
