import { clip, type LoopCtx, type Op, op, render } from 'loopchart';
import { overview as overviewTemplate } from '../../prompts/http-flow-analyze.generated.js';
import { codeSpan, inertText } from '../shared/markdown.js';
import { type Capture, captureOf, harOf } from './capture.js';
import { overviewOf } from './overview.js';
import type { Analysis } from './setup.js';

const MAX_QUESTION_LENGTH = 8_000;
const HOW =
  "In the browser's developer tools, open Network, repeat the steps, export a HAR file, and attach it with `--file`.";

export async function init(ctx: LoopCtx<Analysis>): Promise<Op<Analysis>> {
  const file = harOf(ctx);
  if (!file) return op.Fail('No HAR file is attached.', { answer: `There is no HAR file to analyze. ${HOW}` });

  ctx.emit.status(`Reading ${file.name}`);
  let capture: Capture;
  try {
    capture = await captureOf(ctx);
  } catch (error) {
    return op.Fail(error, { answer: inertText((error as Error).message) });
  }
  if (capture.flows.length === 0) {
    return op.Exit({ answer: `${codeSpan(file.name)} holds no requests. ${HOW}`, note: 'The HAR file is empty.' });
  }
  const overview = overviewOf(capture);
  return op.Continue({
    vars: { overview, question: clip(capture.question.trim(), MAX_QUESTION_LENGTH) },
    feedback: render(overviewTemplate, { cut: '', ...overview }),
  });
}
