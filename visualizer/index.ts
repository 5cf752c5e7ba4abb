export type { ForkPoint } from '../src/run/resume/fork.js';
export { chartAsJson } from './chart/json.js';
export { chartAsMermaid } from './chart/mermaid.js';
export type { RunOrigin } from './server/commands.js';
export { startVisualizer, type Visualizer, type VisualizerOptions } from './start.js';
export { type VisualizeOptions, visualize } from './visualize.js';
