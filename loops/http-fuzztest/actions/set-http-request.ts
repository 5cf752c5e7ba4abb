import { type ActionCtx, op } from 'loopchart';
import * as v from 'valibot';
import { adopt, maskedRequest, unmask } from '../credentials.js';
import { checkMethod } from '../methods.js';
import { allowedOrigins, type Options } from '../options.js';
import { parseRequest } from '../request/parse.js';
import type { HttpRequest } from '../request/request.js';
import { defineAction, type Session } from '../setup.js';

export const setHttpRequestAction = defineAction({
  name: 'set_http_request',
  description: 'Set the request to test, or replace it. This sends nothing.',
  params: v.object({
    request: v.pipe(
      v.string(),
      v.description('A URL, or a raw request: "METHOD URL HTTP/1.1", a header on each line, an empty line, the body.'),
    ),
  }),
  tags: { HTTP_REQUEST: { param: 'request' } },
  idempotent: true,
  verify: (ctx) => void requestOf(ctx),
  handle(ctx) {
    const request = requestOf(ctx);
    const vars = adopt(request, ctx.vars.secrets);
    return op.Continue({
      vars,
      feedback: `The request, to ${request.origin}:\n${maskedRequest(request, vars.secrets)}`,
    });
  },
});

function requestOf({ params, vars, options }: ActionCtx<{ request: string }, Session, unknown, Options>): HttpRequest {
  const origins = allowedOrigins(options);
  const text = unmask(params.request, vars.secrets);
  const request = parseRequest(text, origins);
  if (!request) throw new Error(`That is not a request. Start with a line like: GET ${origins[0]}/path HTTP/1.1`);
  // The origin is not quoted: a credential may have been put into it.
  if (!origins.includes(request.origin)) throw new Error(`Requests may go only to ${origins.join(', ')}.`);
  if (text !== params.request && vars.request && vars.request.origin !== request.origin) {
    throw new Error(`The masked values belong to ${vars.request.origin}. Leave them out.`);
  }
  checkMethod(request.method, vars);
  return request;
}
