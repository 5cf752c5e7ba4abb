import { isLoop, type Loop } from 'loopchart';
import { defaultLoop } from './default/index.js';
import { domainLoops } from './domain-loops.js';
import { intent } from './intent/index.js';

/** Every shipped loop: `default`, the loops in `domainLoops`, and the hidden `intent`. */
export const shippedLoops: readonly Loop[] = [defaultLoop(), ...domainLoops, intent].filter<Loop>(isLoop);
