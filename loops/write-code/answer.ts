// The answers are made by code, so that no model can claim a success.
import { clip, type LoopCtx } from 'loopchart';
import { codeBlock, codeSpan, inertText } from '../shared/markdown.js';
import type { CodeOptions, Coding } from './setup.js';

type Context = LoopCtx<Coding, unknown, CodeOptions>;

const MAX_SHOWN_LENGTH = 6_000;

export function successAnswer({ vars, options }: Context): string {
  const path = vars.target?.path ?? '';
  const runs = vars.checks === 1 ? 'at the first try' : `after ${vars.checks} tries`;
  return `${codeSpan(path)} passes ${codeSpan(options.check ?? '')}, ${runs}.\n\n${listing(clip(vars.code ?? '', MAX_SHOWN_LENGTH), path)}`;
}

/** `unwritten` is code that could not be saved. */
export function failureAnswer({ vars, options }: Context, why: string, unwritten?: string): string {
  const { lastCheck, code } = vars;
  const path = vars.target?.path ?? '';
  return [
    `**${codeSpan(path)} has not passed ${codeSpan(options.check ?? '')}.** ${inertText(clip(why, 500))}`,
    lastCheck ? `The last check ${lastCheck.ending}.` : 'No check has run to its end.',
    lastCheck?.output && codeBlock(lastCheck.output),
    unwritten === undefined
      ? code !== null && `The file now holds:\n\n${listing(clip(code, MAX_SHOWN_LENGTH), path)}`
      : `This was not written:\n\n${listing(unwritten, path)}`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

function listing(code: string, path: string): string {
  return codeBlock(code.trimEnd(), /\.(\w+)$/.exec(path)?.[1]);
}
