import { type LoopCtx, maskSecrets, type Op, op, render, Secrets } from 'loopchart';
import * as v from 'valibot';
import { opening, planTests } from '../../prompts/http-fuzztest.generated.js';
import { codeSpan, inertText } from '../shared/markdown.js';
import { setHttpRequestAction } from './actions/set-http-request.js';
import { adopt, maskedRequest } from './credentials.js';
import { type Found, findRequest } from './find-request.js';
import { allowedOrigins, asOrigin, type Options } from './options.js';
import type { Session } from './setup.js';
import { canSend } from './transport.js';

type Ctx = LoopCtx<Session, unknown, Options>;

const PLAN_NODE = 'http-fuzztest-plan';

/** Sends nothing: a hook that a crash cuts off runs again, and its requests would go uncounted. */
export async function init(ctx: Ctx): Promise<Op<Session>> {
  const obstacle = obstacleIn(ctx.options);
  if (obstacle) return failEarly(ctx, obstacle);
  const origins = allowedOrigins(ctx.options);
  let found: Found;
  try {
    found = await findRequest(ctx, origins);
  } catch (error) {
    ctx.signal.throwIfAborted();
    return failEarly(ctx, inertText((error as Error).message));
  }

  const { request, task, secrets, isRestored = false } = found;
  if (!request) {
    return failEarly(
      ctx,
      `There is no request to test. Give a raw HTTP request, or a URL on ${codeSpan(`${origins[0]}`)}.`,
    );
  }
  if (request === 'unclear') {
    const feedback = 'The request could not be read from the message. Write it out with set_http_request.';
    return op.Continue({ vars: { task, secrets }, only: [setHttpRequestAction.name], feedback });
  }
  if (!origins.includes(request.origin)) {
    const origin = codeSpan(new Secrets(secrets).maskInPassing(request.origin));
    const allowed = origins.map(codeSpan).join(', ');
    return failEarly(
      ctx,
      `The request goes to ${origin}, and only ${allowed} may be tested. If that service is yours, name it with \`--allow-origin\`.`,
    );
  }

  const vars = { task, ...adopt(request, secrets) };
  const shown = maskedRequest(request, vars.secrets);
  const plan = await quickPlan(ctx, task, shown);
  return op.Continue({ vars, feedback: render(opening, { origin: request.origin, request: shown, isRestored, plan }) });
}

function obstacleIn({ allowOrigin }: Options): string | undefined {
  const example = '`--allow-origin http://localhost:3000`';
  if (allowOrigin.length === 0) return `Name the service to test, which must be your own, as in ${example}.`;
  const bad = allowOrigin.find((text) => !asOrigin(text));
  if (bad !== undefined) {
    return `${codeSpan(maskSecrets(bad))} is not an origin. Give a scheme, a host and perhaps a port, as in ${example}.`;
  }
  return canSend() ? undefined : 'This loop needs Node.js: a browser does not send a request as it is written.';
}

/** The thread keeps its request for the next run. */
function failEarly({ previous }: Ctx, why: string): Op<Session> {
  const vars = previous?.vars.request ? { request: previous.vars.request, secrets: previous.vars.secrets } : {};
  return op.Fail('Nothing was sent.', { answer: `Nothing was sent. ${why}`, vars });
}

async function quickPlan({ forge, emit, options, signal }: Ctx, task: string, request: string): Promise<string> {
  try {
    const { plan } = await forge({
      name: 'plan_fuzztest',
      tier: 'speed',
      prompt: render(planTests, { maxRequests: options.maxRequests }),
      data: { task, request },
      output: v.object({ plan: v.string() }),
      stream: { plan: PLAN_NODE },
      timeline: false,
      maxAttempts: 1,
    });
    return plan.trim();
  } catch (error) {
    signal.throwIfAborted();
    emit.warning(`Going on without a plan: ${(error as Error).message}`);
    return '';
  }
}
