import * as v from 'valibot';
import { withCookie } from '../request/edit.js';
import { omit, valueParams } from '../values.js';
import { defineVariation } from '../vary.js';

export const fuzzCookieAction = defineVariation({
  name: 'fuzz_cookie',
  description: 'Send the request with each value in a cookie.',
  params: v.object({ name: v.pipe(v.string(), v.nonEmpty()), ...valueParams, omit }),
  part: ({ name }) => `cookie ${name}`,
  edit: (request, value, { name }) => withCookie(request, name, value),
});
