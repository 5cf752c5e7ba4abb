import * as v from 'valibot';
import { withQueryParameter } from '../request/edit.js';
import { omit, valueParams } from '../values.js';
import { defineVariation } from '../vary.js';

export const fuzzQueryAction = defineVariation({
  name: 'fuzz_query',
  description: 'Send the request with each value in a query parameter. Values are URL-encoded for you.',
  params: v.object({ name: v.pipe(v.string(), v.nonEmpty()), ...valueParams, omit }),
  example: { name: 'page', values: [0, -1, 'abc', ''], lengths: [5000], omit: true },
  part: ({ name }) => `query parameter ${name}`,
  edit: (request, value, { name }) => withQueryParameter(request, name, value),
});
