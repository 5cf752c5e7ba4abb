import { type LoopCtx, type Op, op, render } from 'loopchart';
import { digest as digestTemplate } from '../../prompts/log-analyze.generated.js';
import { codeSpan } from '../shared/markdown.js';
import { asksAboutPastedLog, carryOver, hasSeenDigest } from './follow-up.js';
import { logsOf, markOf } from './log.js';
import type { Review } from './review.js';
import { type Digest, HOW_LOGINS_COUNT } from './scan/digest.js';
import { scanLogs } from './scan/scan.js';

const MIN_CHARACTERS = 40;

export async function init(ctx: LoopCtx<Review>): Promise<Op<Review>> {
  const logs = logsOf(ctx);
  ctx.emit.status(`Scanning ${logs.map(({ name }) => name).join(', ')}`);
  // A message that has no log must not cost the thread its review.
  const kept = ctx.previous?.vars;
  let digest: Digest;
  try {
    digest = await scanLogs(logs, ctx.signal);
  } catch (error) {
    return op.Fail(error, { vars: kept });
  }
  if (kept?.digest && asksAboutPastedLog(digest, ctx))
    return begin(kept.digest, { ...ctx, vars: { ...ctx.vars, openedBy: kept.openedBy } });

  const unread = digest.reading?.files.find(({ error }) => error)?.error;
  if (unread && digest.characters === 0) return op.Fail(unread, { vars: kept });
  const lack = whatItLacks(digest);
  if (lack) {
    const subject = ctx.attachments.length > 0 ? codeSpan(digest.name) : 'The input';
    const answer = `${subject} ${lack}, so there is nothing to analyze. Attach a log file, or give its lines as the input.`;
    const note = `The log ${lack}.`;
    // An empty file is a log in which nothing happened. With no file, the log is missing.
    return ctx.attachments.length > 0 ? op.Exit({ answer, note }) : op.Fail(note, { answer, vars: kept });
  }
  return begin(digest, ctx);
}

async function begin(digest: Digest, ctx: LoopCtx<Review>): Promise<Op<Review>> {
  const vars = { digest, ...(await carryOver(digest, ctx)) };
  const before = ctx.previous?.vars;
  if (hasSeenDigest(ctx) && JSON.stringify(before?.digest) === JSON.stringify(digest))
    return op.Continue({ vars: { ...vars, openedBy: before?.openedBy } });
  // As feedback, not in the instruction: the digest quotes the log, which must not speak with the system's voice.
  const feedback = render(digestTemplate, {
    ...digest,
    findings: vars.anomalies ?? [],
    howLoginsCount: HOW_LOGINS_COUNT,
  });
  return op.Continue({ vars: { ...vars, openedBy: markOf(ctx.input) }, feedback });
}

function whatItLacks({ characters, lines, reading, span, levels, sources, candidates }: Digest): string | undefined {
  if (characters === 0) return 'is empty';
  if (reading?.records === 0) return 'has no records';
  if (candidates.length > 0) return undefined;
  const isOneSentence = lines === 1 && characters < 400 && !span && levels.length === 0 && sources.length === 0;
  return characters < MIN_CHARACTERS || isOneSentence ? 'is too short to be a log' : undefined;
}
