import * as v from 'valibot';
import { withPath } from '../request/edit.js';
import { valueParams } from '../values.js';
import { defineVariation } from '../vary.js';

export const fuzzPathAction = defineVariation({
  name: 'fuzz_path',
  description: 'Send the request to other paths. The query stays.',
  params: v.object({
    template: v.optional(
      v.pipe(
        v.string(),
        v.check((template) => template.includes('{}'), 'Put {} in the template, where each value goes.'),
        v.description('A path with {} where each value goes, like /users/{}. Without it, each value is a whole path.'),
      ),
      '{}',
    ),
    ...valueParams,
  }),
  part: ({ template }) => (template === '{}' ? 'path' : `path ${template}`),
  edit: (request, value, { template }, unmasked) => withPath(request, unmasked(template).split('{}').join(`${value}`)),
});
