import { type LoopCtx, type Op, op, render } from 'loopchart';
import { digest as digestTemplate } from '../../prompts/log-analyze.generated.js';
import { codeSpan } from '../shared/markdown.js';
import { logOf } from './log.js';
import type { Review } from './review.js';
import { type Digest, scanLog } from './scan/scan.js';

const MIN_CHARACTERS = 40;

export async function init(ctx: LoopCtx<Review>): Promise<Op<Review>> {
  const log = logOf(ctx);
  ctx.emit.status(`Scanning ${log.name}`);
  let digest: Digest;
  try {
    digest = await scanLog(log, ctx.signal);
  } catch (error) {
    return op.Fail(error);
  }

  const lack = whatItLacks(digest);
  if (lack) {
    const subject = ctx.attachments.length > 0 ? codeSpan(log.name) : 'The input';
    const answer = `${subject} ${lack}, so there is nothing to analyze. Attach a log file, or give its lines as the input.`;
    return op.Exit({ answer, note: `The log ${lack}.` });
  }
  // As feedback, not in the instruction: the digest quotes the log, which must not speak with the system's voice.
  return op.Continue({ vars: { digest }, feedback: render(digestTemplate, digest) });
}

function whatItLacks({ characters, lines, span, levels, sources, candidates }: Digest): string | undefined {
  if (characters === 0) return 'is empty';
  if (candidates.length > 0) return undefined;
  const isOneSentence = lines === 1 && characters < 400 && !span && levels.length === 0 && sources.length === 0;
  return characters < MIN_CHARACTERS || isOneSentence ? 'is too short to be a log' : undefined;
}
