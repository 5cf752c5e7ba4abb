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

export function successAnswer({ vars, options }: Context): string {
  const check = codeSpan(options.check ?? '');
  const runs = vars.checks === 1 ? 'at the first try' : `after ${vars.checks} tries`;
  const verdict = vars.target ? `${codeSpan(vars.target.path)} passes ${check}` : `${check} passes`;
  return paragraphs(
    inertMarkdown(clip(vars.summary, 500)),
    `${verdict}, ${runs}.`,
    shownDiff(vars) || 'No file was changed.',
  );
}

/** `unwritten` are changes that could not be saved. */
export function failureAnswer({ vars, options }: Context, why: string, unwritten: readonly Change[] = []): string {
  const { lastCheck, target } = vars;
  const check = codeSpan(options.check ?? '');
  const [kept, lost] = [shownDiff(vars), unwritten.map(({ file, code }) => diffOf(file.path, file.code, code))];
  return paragraphs(
    `**${target ? `${codeSpan(target.path)} has not passed ${check}` : `${check} has not passed`}.** ${inertText(clip(why, 500))}`,
    lastCheck ? `The last check ${lastCheck.ending}.` : 'No check has run to its end.',
    lastCheck?.output && codeBlock(clip(lastCheck.output, MAX_SHOWN_OUTPUT)),
    kept && `These changes were written:\n\n${kept}`,
    lost.length > 0 && `This was not written:\n\n${codeBlock(lost.join('\n'), 'diff')}`,
  );
}

function shownDiff(vars: Coding): string {
  const diff = diffOfRun(vars);
  const rest = diff.length > MAX_SHOWN_DIFF && `All of it is in ${codeSpan(DIFF_ARTIFACT)}.`;
  return diff && paragraphs(codeBlock(clip(diff, MAX_SHOWN_DIFF), 'diff'), rest);
}
