import type { LoopCtx } from 'loopchart';
import { codeBlock, codeSpan, inertText } from '../shared/markdown.js';
import { counted, paragraphs, sentences } from '../shared/wording.js';
import { maskedRequest } from './credentials.js';
import { outcomeOf } from './observe.js';
import type { Options } from './options.js';
import type { Session } from './setup.js';
import { describeTrials, type Group, groupsOf } from './trials.js';

type Context = LoopCtx<Session, unknown, Options>;

const SHOWN = { briefly: 5, problems: 15, others: 40 };

/** A summary, which must be inert already, and then in brief what a model must not be able to leave out. */
export function report(summary: string, { vars, options }: Context): string {
  const { trials, meter } = vars;
  const problems = trials.filter(({ problem }) => problem);
  // The list has no figures, so responses that differ can share a line. A slow one's time is in the report.
  const kinds = problems.map((trial) =>
    trial.isMarked ? trial : { ...trial, problem: trial.problem.replace(/ \(.*/, '') },
  );
  const groups = groupsOf(kinds, ({ part, problem, severity }) => [part, problem, severity]);
  const differed = trials.filter(({ differences }) => differences.length > 0).length;
  const gaps = [
    ...new Set(vars.gaps),
    ...(meter.used >= options.maxRequests ? ['The test ended at its request cap. --max-requests raises it.'] : []),
  ];
  const listed = worstOf(groups, SHOWN.briefly).map(
    ({ part, values, problem, severity }) =>
      `- **${severity}**: ${inertText(`The ${part}`)}, with ${codeSpan(values)}: ${inertText(problem)}`,
  );
  return paragraphs(
    summary.trim(),
    sentences(
      `Variations: ${trials.length}. Different from the baseline: ${differed}.`,
      // A count of none would contradict a summary that describes a problem which was never marked.
      problems.length > 0 && `Problems: ${problems.length}.`,
      `Requests used: ${meter.used} of ${options.maxRequests}.`,
    ),
    [
      ...listed,
      ...(groups.length > listed.length
        ? [
            `- and ${counted(groups.length - listed.length, 'more kind')} of ${groups[listed.length]?.severity} severity or less, in the report`,
          ]
        : []),
    ].join('\n'),
    gaps.length > 0 && `Not tested:\n\n${gaps.map((gap) => `- ${inertText(gap)}`).join('\n')}`,
  );
}

/** Each problem's request and response, and all the other results. */
export function appendix({ vars: { request, baseline, secrets, trials } }: Context): string {
  const groups = groupsOf(trials.filter(({ problem }) => problem));
  const shown = worstOf(groups, SHOWN.problems);
  const others = trials.filter(({ problem }) => !problem);
  return paragraphs(
    groups.length > 0 && '## Problems',
    ...shown.flatMap(problemOf),
    groups.length > shown.length &&
      `${groups.length - shown.length} more kinds of problem are in the run's \`vars.trials\`.`,
    others.length > 0 && `## Other responses\n\n${codeBlock(describeTrials(others, SHOWN.others))}`,
    request &&
      `## The request\n\nTo ${codeSpan(request.origin)}:\n\n${codeBlock(maskedRequest(request, secrets), 'http')}`,
    baseline && `Baseline: ${codeSpan(outcomeOf(baseline))}`,
  );
}

/** No limit hides a problem of high severity. */
function worstOf(groups: readonly Group[], limit: number): Group[] {
  return groups.filter(({ severity }, index) => index < limit || severity === 'high');
}

function problemOf({ part, problem, severity, values, count, outcome, excerpt, sent }: Group, index: number): string[] {
  return [
    `### ${index + 1}. ${inertText(`The ${part}: ${problem}`)} (${severity})`,
    `With ${codeSpan(values)}. ${count > 1 ? 'The first request and its' : 'The request and its'} response:`,
    codeBlock(sent, 'http'),
    codeBlock(`${outcome}\n${excerpt}`.trim()),
  ];
}
