// Code gives the verdict, so that no model can claim a success.
import { clip } from 'loopchart';
import { codeBlock, codeSpan, inertMarkdown, inertText } from '../shared/markdown.js';
import { paragraphs } from '../shared/wording.js';
import type { Change } from './changes.js';
import { diffOf } from './diff.js';
import type { Coding, Context } from './setup.js';

const MAX_SHOWN_DIFF = 6_000;
const MAX_SHOWN_OUTPUT = 2_000;
export const DIFF_ARTIFACT = 'changes.diff';

/** All that the run has changed. */
export function diffOfRun({ files }: Coding): string {
  return files
    .flatMap(({ path, original, code }) => (original !== undefined && diffOf(path, original, code)) || [])
    .join('\n');
}

export function successAnswer(ctx: Context, summary: string): string {
  const { checks } = ctx.vars;
  const diff = shownDiff(ctx.vars);
  return paragraphs(
    inertMarkdown(summary),
    diff
      ? `${verdictOf(ctx, 'passes')}${checks > 1 ? `, after ${checks} runs of the check` : ', at the first try'}.`
      : `No file was changed. ${verdictOf(ctx, 'passes')} as it stands.`,
    diff,
  );
}

function verdictOf({ vars: { target }, options }: Context, verb: string): string {
  const check = codeSpan(options.check ?? '');
  return target ? `${codeSpan(target.path)} ${verb} ${check}` : `${check} ${verb}`;
}

/** `unwritten` are changes that could not be saved. */
export function failureAnswer(ctx: Context, why: string, unwritten: readonly Change[] = []): string {
  const { vars } = ctx;
  const { lastCheck, checked } = vars;
  const verdict = checked
    ? `The work is not finished, though ${verdictOf(ctx, 'passes')}`
    : verdictOf(ctx, 'has not passed');
  const [kept, lost] = [shownDiff(vars), unwritten.map(({ file, code }) => diffOf(file.path, file.code, code))];
  return paragraphs(
    `**${verdict}.** ${inertText(clip(why, 500))}`,
    !checked && (lastCheck ? `The last check ${lastCheck.ending}.` : 'No check has run to its end.'),
    !checked && lastCheck?.output && codeBlock(clip(lastCheck.output, MAX_SHOWN_OUTPUT)),
    kept && `These changes were written:\n\n${kept}`,
    lost.length > 0 && `This was not written:\n\n${codeBlock(lost.join('\n'), 'diff')}`,
  );
}

function shownDiff(vars: Coding): string {
  const diff = diffOfRun(vars);
  const rest = diff.length > MAX_SHOWN_DIFF && `All of it is in ${codeSpan(DIFF_ARTIFACT)}.`;
  return diff && paragraphs(codeBlock(clip(diff, MAX_SHOWN_DIFF), 'diff'), rest);
}
