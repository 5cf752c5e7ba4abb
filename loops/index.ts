export type { Capabilities, Skill } from './capabilities/catalogue.js';
export { withCapabilities } from './capabilities/with-capabilities.js';
export { type DefaultVars, defaultLoop } from './default/index.js';
export { domainLoops } from './domain-loops.js';
export { httpFlowAnalyze } from './http-flow-analyze/index.js';
export { type IntentVars, intent, intentLoop } from './intent/index.js';
export { logAnalyze } from './log-analyze/index.js';
export { shippedLoops } from './shipped-loops.js';
