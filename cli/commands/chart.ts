import { chartAsJson, chartAsMermaid } from 'loopchart/visualizer';
import { findLoop } from '../loops/find-loop.js';
import { print } from '../terminal/output.js';

export async function chart(
  target: string | undefined,
  { format }: { readonly format: 'mermaid' | 'json' },
): Promise<void> {
  const loop = target === undefined ? undefined : await findLoop(target);
  print(format === 'json' ? chartAsJson(loop) : chartAsMermaid(loop));
}
