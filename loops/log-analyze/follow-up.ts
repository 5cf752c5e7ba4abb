// A later message about the same log keeps the review, and its answer leaves out what the user has been told.
import type { LoopCtx } from 'loopchart';
import { logsOf, markOf } from './log.js';
import { type Anomaly, candidatesOf, keyOf, openCandidates, type Review } from './review.js';
import type { Candidate } from './scan/candidate.js';
import type { Digest } from './scan/digest.js';
import { placeOfQuote } from './search.js';

const MAX_QUESTION_LINES = 3;

/** Whether the message asks about a log that was pasted earlier. `own` is the digest of the message itself. */
export function asksAboutPastedLog(own: Digest, ctx: LoopCtx<Review>): boolean {
  const isLikeLog = own.span !== null && (own.reading?.withLevel ?? 0) + own.sources.length > 0;
  const isQuestion = own.lines <= MAX_QUESTION_LINES && (!isLikeLog || /[?？]\s*$/.test(ctx.input));
  return (
    isQuestion && ctx.attachments.length === 0 && ctx.previous?.vars.digest?.name === own.name && hasSeenDigest(ctx)
  );
}

/** False once the message that came with the digest has been summarised away. */
export function hasSeenDigest({ previous, conversation }: LoopCtx<Review>): boolean {
  const mark = previous?.vars.openedBy;
  return conversation.some(({ input }) => markOf(input) === mark);
}

/** What still holds of the thread's last review. The log may have grown since, or be another of the same name. */
export async function carryOver(digest: Digest, ctx: LoopCtx<Review>): Promise<Partial<Review>> {
  const { previous } = ctx;
  const earlier = previous?.vars.digest;
  if (!earlier || earlier.name !== digest.name || earlier.span?.from !== digest.span?.from) return {};
  if (earlier.characters > digest.characters) return {};
  const before = previous.vars;
  const pairOf = (id: string | undefined): [Candidate, Candidate] | undefined => {
    const was = candidatesOf(before).find((each) => each.id === id);
    const now = was && digest.candidates.find((each) => keyOf(each) === keyOf(was) && each.evidence === was.evidence);
    return now && [was, now];
  };

  const anomalies: Anomaly[] = [];
  for (const { candidate, ...anomaly } of before.anomalies) {
    const [was, now] = pairOf(candidate) ?? [];
    if (was && now) {
      const count = anomaly.count === was.count ? now.count : anomaly.count;
      const explanation = anomaly.explanation === was.detail ? now.detail : anomaly.explanation;
      anomalies.push({ ...anomaly, count, explanation, candidate: now.id });
    } else if (!candidate && (await isStillThere(anomaly, ctx))) {
      anomalies.push(anomaly);
    }
  }
  const dismissed = before.dismissed.flatMap(({ candidate, reason }) => {
    const [was, now] = pairOf(candidate) ?? [];
    // What was harmless once may not be when it goes on.
    return now && now.count === was?.count ? { candidate: now.id, reason } : [];
  });
  const wasReported = previous.reason === 'exit' || Boolean(before.reported);
  // With no model or no question, the report is the only answer there is.
  if (!wasReported || ctx.offline || !ctx.input.trim()) return { anomalies, dismissed };
  const open = openCandidates(before).flatMap(({ id }) => pairOf(id)?.[1].id ?? []);
  const reported = { findings: anomalies.map(keyOf), dismissed: dismissed.map(({ candidate }) => candidate), open };
  return { anomalies, dismissed, reported };
}

async function isStillThere({ evidence, file, line }: Anomaly, ctx: LoopCtx<Review>): Promise<boolean> {
  const logs = logsOf(ctx).filter(({ name }) => !file || name === file);
  return (await placeOfQuote(logs, evidence, { expected: line, signal: ctx.signal }))?.line === line;
}
