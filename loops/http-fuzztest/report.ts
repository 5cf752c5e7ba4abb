import type { LoopCtx } from 'loopchart';
import { codeBlock, codeSpan, inertText } from '../shared/markdown.js';
import { paragraphs, sentences } from '../shared/wording.js';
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
  const groups = groupsOf(problems);
  const differed = trials.filter(({ differences }) => differences.length > 0).length;
  const gaps = [
    ...new Set(vars.gaps),
    ...(meter.used >= options.maxRequests ? ['The test ended at its request cap. --max-requests raises it.'] : []),
  ];
  const listed = groups
    .slice(0, SHOWN.briefly)
    .map(
      ({ part, values, problem }) => `- ${inertText(`The ${part}`)}, with ${codeSpan(values)}: ${inertText(problem)}`,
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
      ...(groups.length > listed.length ? [`- and ${groups.length - listed.length} more kinds, in the report`] : []),
    ].join('\n'),
    gaps.length > 0 && `Not tested:\n\n${gaps.map((gap) => `- ${inertText(gap)}`).join('\n')}`,
  );
}

/** Each problem's request and response, and all the other results. */
export function appendix({ vars: { request, baseline, secrets, trials } }: Context): string {
  const groups = groupsOf(trials.filter(({ problem }) => problem));
  const others = trials.filter(({ problem }) => !problem);
  return paragraphs(
    groups.length > 0 && '## Problems',
    ...groups.slice(0, SHOWN.problems).flatMap(problemOf),
    groups.length > SHOWN.problems &&
      `${groups.length - SHOWN.problems} more kinds of problem are in the run's \`vars.trials\`.`,
    others.length > 0 && `## Other responses\n\n${codeBlock(describeTrials(others, SHOWN.others))}`,
    request &&
      `## The request\n\nTo ${codeSpan(request.origin)}:\n\n${codeBlock(maskedRequest(request, secrets), 'http')}`,
    baseline && `Baseline: ${codeSpan(outcomeOf(baseline))}`,
  );
}

function problemOf({ part, problem, values, count, outcome, excerpt, sent }: Group, index: number): string[] {
  return [
    `### ${index + 1}. ${inertText(`The ${part}: ${problem}`)}`,
    `With ${codeSpan(values)}. ${count > 1 ? 'The first request and its' : 'The request and its'} response:`,
    codeBlock(sent, 'http'),
    codeBlock(`${outcome}\n${excerpt}`.trim()),
  ];
}
