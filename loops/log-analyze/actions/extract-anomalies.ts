import { type ActionCtx, maskSecrets, op } from 'loopchart';
import * as v from 'valibot';
import { SEVERITIES } from '../../shared/severity.js';
import { excerpt, withoutColours } from '../log.js';
import { type Anomaly, candidateBehind, candidatesOf, type Review, readableLogs } from '../review.js';
import { placeOfQuote } from '../search.js';
import { defineAction } from '../setup.js';

const positive = v.pipe(v.number(), v.integer(), v.minValue(1));
const text = v.pipe(v.string(), v.trim(), v.nonEmpty());

const params = v.object({
  candidate: v.optional(v.pipe(v.string(), v.description("The id of the digest's candidate, if it is one."))),
  type: v.pipe(text, v.maxLength(60), v.description('Such as sql_injection, brute_force or error_burst.')),
  severity: v.picklist(SEVERITIES),
  line: v.optional(v.pipe(positive, v.description('The line that shows it. It is quoted for you.'))),
  file: v.optional(v.pipe(v.string(), v.description('Which file, if there are several.'))),
  evidence: v.optional(
    v.pipe(
      v.string(),
      v.transform((quote) => withoutColours(quote).replaceAll('\r\n', '\n').trim()),
      v.maxLength(2000),
      v.description('Only to quote one part of a long line: that part, copied exactly.'),
    ),
  ),
  count: v.optional(v.pipe(positive, v.description('How often it occurs.'))),
  explanation: v.pipe(text, v.description('What happened and why it matters, in a sentence or two.')),
});

type Quote = Pick<Anomaly, 'evidence' | 'file' | 'line'>;

export const extractAnomaliesAction = defineAction({
  name: 'extract_anomalies',
  description: 'Record one finding in your own words, such as one that the rules missed.',
  params,
  stream: { explanation: 'log-analyze-finding' },
  idempotent: true,
  async verify(ctx) {
    if (await quoteOf(ctx)) return undefined;
    if (!ctx.params.evidence) return 'Give the number of a line that shows it, as "line".';
    return 'That evidence is not in the log word for word. Leave it out, and give its "line" or its "candidate".';
  },
  async handle(ctx) {
    const { vars } = ctx;
    const { candidate: claimed, type, severity, count, explanation } = ctx.params;
    const quote = await quoteOf(ctx);
    if (!quote) throw new Error('The log has changed, and no longer holds that evidence.');
    const { line, file } = quote;
    const stated = { type, severity, ...quote, explanation };
    const candidate = candidateBehind({ ...stated, candidate: claimed }, vars);
    const anomaly: Anomaly = {
      ...stated,
      count: count ?? candidate?.count ?? 1,
      ...(candidate && { candidate: candidate.id }),
    };
    const others = vars.anomalies.filter(
      (other) => other.type !== type || other.line !== line || other.file !== file || other.candidate !== candidate?.id,
    );
    return op.Continue({
      vars: {
        anomalies: [...others, anomaly],
        dismissed: vars.dismissed.filter((each) => each.candidate !== candidate?.id),
      },
      feedback: `${others.length < vars.anomalies.length ? 'Updated the finding' : 'Recorded'} at line ${line}.`,
      timeline: { finding: `${severity} ${type} at line ${line}` },
    });
  },
});

/** Where the evidence really is: models miscount lines. What the scan quoted needs no second pass over the log. */
async function quoteOf(ctx: ActionCtx<v.InferOutput<typeof params>, Review>): Promise<Quote | undefined> {
  const { candidate: id, evidence = '', line, file } = ctx.params;
  const fitting = candidatesOf(ctx.vars).filter(
    (known) =>
      (line === undefined ? known.id === id : known.line === line) &&
      (!file || !known.file || known.file === file) &&
      known.evidence.includes(evidence),
  );
  const known = fitting.find((each) => each.id === id) ?? fitting[0];
  if (known) return { evidence: evidence || known.evidence, line: known.line, ...(known.file && { file: known.file }) };
  const logs = readableLogs(file, ctx);
  if (!evidence && logs.length > 1) throw new Error(`Name the file: ${logs.map(({ name }) => name).join(', ')}.`);
  const place = await placeOfQuote(logs, evidence, { expected: line, signal: ctx.signal });
  const masked = maskSecrets(place?.text ?? '');
  if (!place || masked.trim() === '') return undefined;
  return {
    evidence: evidence && masked.includes(evidence) ? evidence : excerpt(masked).trim(),
    line: place.line,
    ...(ctx.attachments.length > 1 && { file: place.file }),
  };
}
