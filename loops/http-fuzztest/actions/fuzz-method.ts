import * as v from 'valibot';
import { defineVariation } from '../vary.js';

export const fuzzMethodAction = defineVariation({
  name: 'fuzz_method',
  description: 'Send the request with each of these methods.',
  params: v.object({ values: v.array(v.pipe(v.string(), v.trim(), v.toUpperCase())) }),
  part: () => 'method',
  edit: (request, value) => ({ ...request, method: String(value).toUpperCase() }),
});
