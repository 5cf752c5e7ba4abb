import type { LoopCtx } from 'loopchart';
import { codeBlock, codeSpan, inertText } from '../shared/markdown.js';
import { maskedRequest } from './credentials.js';
import { outcomeOf } from './observe.js';
import type { Options } from './options.js';
import type { Session } from './setup.js';
import { describeTrials, type Group, groupsOf } from './trials.js';

const SHOWN = { problems: 15, others: 40 };

/** A summary, which must be inert already, and then all that a model must not be able to leave out. */
export function report(summary: string, { vars, options }: LoopCtx<Session, unknown, Options>): string {
  const { request, baseline, secrets, trials, meter } = vars;
  const problems = trials.filter(({ problem }) => problem);
  const groups = groupsOf(problems);
  const others = trials.filter(({ problem }) => !problem);
  const differed = trials.filter(({ differences }) => differences.length > 0).length;
  const gaps = [
    ...new Set(vars.gaps),
    ...(meter.used >= options.maxRequests ? ['The test ended at its request cap. --max-requests raises it.'] : []),
  ];
  return [
    summary.trim(),
    `Variations: ${trials.length}. Different from the baseline: ${differed}. Problems: ${problems.length}. ` +
      `Requests used: ${meter.used} of ${options.maxRequests}.`,
    groups.length > 0 && '## Problems',
    ...groups.slice(0, SHOWN.problems).flatMap(problemOf),
    groups.length > SHOWN.problems &&
      `${groups.length - SHOWN.problems} more kinds of problem are in the run's \`vars.trials\`.`,
    others.length > 0 && `## Other responses\n\n${codeBlock(describeTrials(others, SHOWN.others))}`,
    gaps.length > 0 && `## Not tested\n\n${gaps.map((gap) => `- ${inertText(gap)}`).join('\n')}`,
    request &&
      `## The request\n\nTo ${codeSpan(request.origin)}:\n\n${codeBlock(maskedRequest(request, secrets), 'http')}`,
    baseline && `Baseline: ${codeSpan(outcomeOf(baseline))}`,
  ]
    .filter(Boolean)
    .join('\n\n');
}

function problemOf({ part, problem, values, count, outcome, excerpt, sent }: Group, index: number): string[] {
  return [
    `### ${index + 1}. ${inertText(`The ${part}: ${problem}`)}`,
    `With ${codeSpan(values)}. ${count > 1 ? 'The first request and its' : 'The request and its'} response:`,
    codeBlock(sent, 'http'),
    codeBlock(`${outcome}\n${excerpt}`.trim()),
  ];
}
