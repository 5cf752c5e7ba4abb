import { chartAsJson, chartAsMermaid } from 'loopchart/visualizer';
import { print } from '../terminal/output.js';

export function chart({ format }: { readonly format: 'mermaid' | 'json' }): void {
  print(format === 'json' ? chartAsJson() : chartAsMermaid());
}
