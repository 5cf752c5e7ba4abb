import { op } from 'loopchart';
import * as v from 'valibot';
import { snippet } from '../../shared/http/message.js';
import { compilePattern, patternProblem } from '../../shared/pattern.js';
import { captureOf } from '../capture.js';
import { filtered, filterParams, page } from '../filter.js';
import { finding, findingProblem, withEvidence } from '../findings.js';
import { lineOf, requestOf, responseOf } from '../flow.js';
import { paced } from '../paced.js';
import { defineAction } from '../setup.js';

const SHOWN = 10;
const KEPT_AS_EVIDENCE = 3;
const SIDES = { request: requestOf, response: responseOf };

export const matchFlowsAction = defineAction({
  name: 'match_flows',
  description: 'Find the flows whose URL, headers or body match a pattern, and see the text around each match.',
  params: v.object({
    pattern: v.pipe(v.string(), v.nonEmpty(), v.description('A regular expression (RE2). Case is ignored.')),
    side: v.optional(v.picklist(['both', 'request', 'response']), 'both'),
    absent: v.optional(v.pipe(v.boolean(), v.description('True finds the flows that lack the pattern.')), false),
    ...filterParams,
    finding,
  }),
  idempotent: true,
  timeoutMs: 300_000,
  verify: ({ params, vars }) =>
    patternProblem(params.pattern, { ignoreCase: true }) ?? findingProblem(params.finding, vars),
  async handle(ctx) {
    const { side, absent, skip } = ctx.params;
    const pattern = compilePattern(`(?m)${ctx.params.pattern}`, { ignoreCase: true });
    const sides = side === 'both' ? (['request', 'response'] as const) : [side];
    const shown: { id: number; line: string; excerpt: string }[] = [];
    let total = 0;
    for await (const flow of paced(filtered((await captureOf(ctx)).flows, ctx.params), ctx.signal)) {
      const where = sides.find((name) => pattern.test(SIDES[name](flow)));
      if (Boolean(where) === absent || ++total <= skip || shown.length === SHOWN) continue;
      const text = where ? SIDES[where](flow) : '';
      const excerpt = where ? `${where}: ${snippet(text, 200, pattern.indexIn(text))}` : '';
      shown.push({ id: flow.id, line: lineOf(flow), excerpt });
    }
    const lines = shown.map(({ line, excerpt }) => (excerpt ? `${line}\n  ${excerpt}` : line));
    return op.Continue({
      vars: withEvidence(ctx.vars, shown.slice(0, KEPT_AS_EVIDENCE)),
      feedback: page(total, skip, lines),
    });
  },
});
