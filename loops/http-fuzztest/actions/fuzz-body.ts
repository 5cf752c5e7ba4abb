import * as v from 'valibot';
import { textOf, withBodyField } from '../request/edit.js';
import { jsonValues, omit, valueParams } from '../values.js';
import { defineVariation } from '../vary.js';

export const fuzzBodyAction = defineVariation({
  name: 'fuzz_body',
  description:
    'Send the request with each value in a field of its JSON or form body, or as its whole body. A value may be any JSON.',
  params: v.object({
    name: v.optional(
      v.pipe(v.string(), v.description('The field, like user.age. Without it, each value is a whole body.')),
    ),
    ...valueParams,
    values: jsonValues,
    omit,
  }),
  part: ({ name }) => (name ? `body field ${name}` : 'body'),
  edit: (request, value, { name }) =>
    name ? withBodyField(request, name, value) : { ...request, body: textOf(value) ?? '' },
});
