import { defineLoop } from '../../../dist/node/index.js';
import { instruction } from '../work.mjs';

export default defineLoop({ name: 'bench', instruction });
