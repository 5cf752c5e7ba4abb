// What every fuzz action does: build the requests, send the baseline if there is none, send each, and compare.
import { type Action, type ActionCtx, type JsonObject, type Op, op, type Schema } from 'loopchart';
import { snippet } from '../shared/http/message.js';
import { asBaseline, mayHaveCounters, withCounters } from './baseline.js';
import { maskedRequest, unmask } from './credentials.js';
import { checkMethod } from './methods.js';
import { compare, hashOf, observe, outcomeOf, type Seen } from './observe.js';
import type { Options } from './options.js';
import type { Value } from './request/edit.js';
import { checkRequest, type HttpRequest } from './request/request.js';
import { type Exchange, mostRequests, Sender } from './sender.js';
import { defineAction, type Session } from './setup.js';
import { describeTrials, type Trial, withoutEcho } from './trials.js';
import { labelOf, type ValueSet, valuesOf } from './values.js';

const SHOWN_GROUPS = 15;
const KEPT_REQUEST = 1_200;
const MAX_SILENCES = 3;

interface Variation<Params> {
  readonly name: string;
  readonly description: string;
  readonly params: Schema<Params>;
  readonly example?: JsonObject;
  /** What is varied, in words. */
  part(params: Params): string;
  /** Throws if the request has no such part. `unmasked` puts credentials back into other params. */
  edit(request: HttpRequest, value: Value, params: Params, unmasked: (text: string) => string): HttpRequest;
}

interface Plan {
  readonly base: HttpRequest;
  readonly part: string;
  readonly variants: readonly Variant[];
}

type Variant = { readonly value: Value; readonly request: HttpRequest };
type Sent = Variant & { readonly exchange: Exchange };

export function defineVariation<Params extends ValueSet>({
  part,
  edit,
  ...config
}: Variation<Params>): Action<Session, unknown, Options> {
  function plan({ params, vars }: ActionCtx<Params, Session>): Plan {
    const { request: base, secrets } = vars;
    if (!base) throw new Error('There is no request yet. Use set_http_request first.');
    const unmasked = (text: string): string => unmask(text, secrets);
    // A header or a field such as `_method` can name a method too.
    if (/method/i.test(part(params))) for (const value of valuesOf(params)) checkMethod(String(value), vars);
    const filled = (value: Value): Value =>
      value === undefined
        ? value
        : JSON.parse(JSON.stringify(value), (_, each) => (typeof each === 'string' ? unmasked(each) : each));
    const variants = valuesOf(params).map((value) => ({
      value,
      request: checkRequest(edit(base, filled(value), params, unmasked)),
    }));
    return { base, part: snippet(part(params), 120), variants };
  }
  return defineAction<Params>({ ...config, verify: (ctx) => void plan(ctx), handle: (ctx) => run(plan(ctx), ctx) });
}

async function run(
  { base, part, variants }: Plan,
  { vars, options, signal, emit }: ActionCtx<unknown, Session, unknown, Options>,
): Promise<Op<Session>> {
  // A step that is cut off is charged this much, so it never sends more.
  const maxRequests = Math.min(
    options.maxRequests,
    vars.meter.used + mostRequests(variants.length + (vars.baseline ? 0 : 1)),
  );
  const sender = new Sender(vars.meter, { ...options, maxRequests }, signal);
  let baseline = vars.baseline ?? asBaseline(await observe(await sender.send(base), vars.secrets));
  const told = vars.baseline ? [] : [`Baseline: ${outcomeOf(baseline)}\n  ${snippet(baseline.body, 400)}`.trim()];
  if (baseline.status === 0) {
    return op.Continue({
      vars: {
        meter: sender.meter,
        counted: true,
        gaps: [...vars.gaps, `The unchanged request got ${outcomeOf(baseline)}.`],
      },
      feedback: `${told.join('')}\nThe unchanged request failed, so nothing was varied. The service may be down.`,
    });
  }

  emit.status(`Varying the ${part}`);
  const sent: Sent[] = [];
  let stop = '';
  for (const variant of variants) {
    stop = reasonToStop(sender, sent);
    if (stop) break;
    sent.push({ ...variant, exchange: await sender.send(variant.request) });
  }
  const observeAll = (): Promise<Seen[]> =>
    Promise.all(sent.map(({ exchange }) => observe(exchange, vars.secrets, baseline.counters)));
  let seen = await observeAll();
  if (
    !baseline.counters &&
    !stop &&
    sender.left > 0 &&
    mayHaveCounters(
      baseline,
      seen,
      sent.map(({ value }) => value),
    )
  ) {
    baseline = await withCounters(baseline, await sender.send(base), vars.secrets);
    seen = await observeAll();
  }
  const trials = await Promise.all(
    sent.map(async ({ value, request }, index): Promise<Trial> => {
      const response = seen[index] as Seen;
      return {
        part,
        value: labelOf(value),
        status: response.status,
        outcome: outcomeOf(response),
        sent: maskedRequest(request, vars.secrets, KEPT_REQUEST),
        likeness: await hashOf(withoutEcho(response.steady, value)),
        ...compare(response, baseline),
      };
    }),
  );
  const unsent = stop && `${variants.length - trials.length} of ${variants.length} values were not sent: ${stop}.`;
  return op.Continue({
    vars: {
      baseline,
      trials: [...vars.trials, ...trials],
      meter: sender.meter,
      counted: true,
      ...(unsent && { gaps: [...vars.gaps, `For the ${part}, ${unsent}`] }),
    },
    feedback: [...told, describeTrials(trials, SHOWN_GROUPS, vars.trials.length + 1), unsent]
      .filter(Boolean)
      .join('\n'),
  });
}

function reasonToStop(sender: Sender, sent: readonly Sent[]): string {
  if (sender.left <= 0) return 'the request cap is reached';
  const silences = sent.slice(-MAX_SILENCES).filter(({ exchange }) => exchange.response.status === 0).length;
  return silences === MAX_SILENCES ? `the service gave no response ${MAX_SILENCES} times in a row` : '';
}
