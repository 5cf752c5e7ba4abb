import { type ActionCtx, op } from 'loopchart';
import * as v from 'valibot';
import { logOf, withoutColours } from '../log.js';
import { type Anomaly, candidateBehind, candidatesOf, type Review } from '../review.js';
import { SEVERITIES } from '../scan/candidate.js';
import { lineOfQuote } from '../search.js';
import { defineAction } from '../setup.js';

const positive = v.pipe(v.number(), v.integer(), v.minValue(1));
const text = v.pipe(v.string(), v.trim(), v.nonEmpty());

const params = v.object({
  candidate: v.optional(v.pipe(v.string(), v.description("The id of the digest's candidate, if it is one."))),
  type: v.pipe(text, v.maxLength(60), v.description('Such as sql_injection, brute_force or error_burst.')),
  severity: v.picklist(SEVERITIES),
  evidence: v.pipe(
    v.string(),
    v.transform((quote) => withoutColours(quote).replaceAll('\r\n', '\n').trim()),
    v.nonEmpty(),
    v.maxLength(2000),
    v.description('One line of the log, or a part of one, copied exactly.'),
  ),
  line: v.optional(v.pipe(positive, v.description("The evidence's line number."))),
  count: v.optional(v.pipe(positive, v.description('How often it occurs.'))),
  explanation: v.pipe(text, v.description('What happened and why it matters, in a sentence or two.')),
});

export const extractAnomaliesAction = defineAction({
  name: 'extract_anomalies',
  description: 'Record one finding.',
  params,
  stream: { explanation: 'log-analyze-finding' },
  idempotent: true,
  async verify(ctx) {
    if (await evidenceLine(ctx)) return undefined;
    return 'That evidence is not in the log word for word. Copy one line or a part of it exactly, without its line number.';
  },
  async handle(ctx) {
    const { vars } = ctx;
    const { candidate: claimed, count, ...stated } = ctx.params;
    const line = await evidenceLine(ctx);
    if (!line) throw new Error('The log has changed, and no longer holds that evidence.');
    const candidate = candidateBehind({ ...stated, line, candidate: claimed }, vars);
    const anomaly: Anomaly = {
      ...stated,
      line,
      count: count ?? candidate?.count ?? 1,
      ...(candidate && { candidate: candidate.id }),
    };
    const others = vars.anomalies.filter(
      (other) => other.type !== anomaly.type || other.line !== line || other.candidate !== anomaly.candidate,
    );
    return op.Continue({
      vars: {
        anomalies: [...others, anomaly],
        dismissed: vars.dismissed.filter((each) => each.candidate !== candidate?.id),
      },
      feedback: `${others.length < vars.anomalies.length ? 'Updated the finding' : 'Recorded'} at line ${line}.`,
      timeline: { finding: `${anomaly.severity} ${anomaly.type} at line ${line}` },
    });
  },
});

/** Where the evidence really is: models miscount lines. What the scan quoted needs no second pass over the log. */
async function evidenceLine(ctx: ActionCtx<v.InferOutput<typeof params>, Review>): Promise<number | undefined> {
  const { evidence, line } = ctx.params;
  const isKnown = candidatesOf(ctx.vars).some((known) => known.line === line && known.evidence.includes(evidence));
  return isKnown ? line : lineOfQuote(logOf(ctx), evidence, { expected: line, signal: ctx.signal });
}
