import * as v from 'valibot';
import { textOf } from '../request/edit.js';
import { withHeader } from '../request/request.js';
import { omit, valueParams } from '../values.js';
import { defineVariation } from '../vary.js';

export const fuzzHeaderAction = defineVariation({
  name: 'fuzz_header',
  description: 'Send the request with each value in a header.',
  params: v.object({ name: v.pipe(v.string(), v.nonEmpty()), ...valueParams, omit }),
  part: ({ name }) => `header ${name}`,
  edit: (request, value, { name }) => withHeader(request, name, textOf(value)),
});
