import { defineLoop } from '../../../dist/src/index.js';
import { instruction } from '../work.mjs';

export default defineLoop({ name: 'bench', instruction });
