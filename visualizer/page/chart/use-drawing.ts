import { useEffect, useState } from 'react';
import type { Graph, Hints } from '../../chart/graph.js';
import { type Drawing, draw } from './drawing.js';

const layouts = new Map<string, Promise<Drawing>>();
const finished = new Map<string, Drawing>();

/** Nothing until it is laid out, which happens once for each `key`. */
export function useDrawing(key: string, graphOf: () => Graph, hintsOf?: (graph: Graph) => Hints): Drawing | undefined {
  const [, wake] = useState<Drawing>();
  useEffect(() => {
    if (finished.has(key)) return;
    if (!layouts.has(key)) {
      const graph = graphOf();
      layouts.set(key, draw(graph, hintsOf?.(graph)));
    }
    layouts.get(key)?.then(
      (drawing) => wake(finished.set(key, drawing).get(key)),
      // Thrown while rendering, it reaches the nearest boundary.
      (thrown) =>
        wake(() => {
          throw thrown;
        }),
    );
  });
  return finished.get(key);
}
