// The last things that a run prints.

import type { OpenWait, RunResult } from 'loopchart';
import { EXIT } from '../exit.js';
import type { JsonFlag } from '../flags.js';
import { describeWait } from '../terminal/ask.js';
import { drawSources } from '../terminal/message.js';
import { answerOf, endingOf } from '../terminal/outcome.js';
import { print, printJson } from '../terminal/output.js';
import { screen } from '../terminal/screen.js';
import type { Paint } from '../terminal/style.js';
import { shellCommand } from '../terminal/text.js';
import { inCliTerms } from '../wording.js';

export function reportResult(result: RunResult, { json }: JsonFlag, facts: readonly string[], calls: number): void {
  const { status, error, answer } = result;
  const shown = answerOf(result);
  if (json) {
    printJson({
      ...result,
      answer: answer && inCliTerms(answer),
      error: error && { ...error, message: inCliTerms(error.message) },
    });
  } else if (shown !== undefined) {
    if (process.stdout.isTTY) screen.line('');
    print(shown);
  }
  if (!json) for (const line of drawSources(result.sources, screen.paint)) screen.line(line);
  if (process.stdout.isTTY && (json || shown !== undefined)) screen.line('');
  const isOneScreen = !json && process.stdout.isTTY && process.stderr.isTTY;
  screen.line(endingOf({ ...result, calls }, screen.paint, facts, isOneScreen ? shown : undefined));
  process.exitCode = { completed: EXIT.ok, failed: EXIT.failed, cancelled: EXIT.cancelled }[status];
}

/** `again` are the flags that the answering command needs. */
export function reportWaiting(
  runId: string,
  waits: readonly OpenWait[],
  { json }: JsonFlag,
  again: readonly string[],
): void {
  screen.line(
    `\n${describeWaits(runId, waits, again, screen.paint)}\n\n${screen.paint('yellow', '… Waiting for an answer')}`,
  );
  if (json) printJson({ status: 'waiting', runId, waits });
  process.exitCode = EXIT.waiting;
}

export function describeWaits(
  runId: string,
  waits: readonly OpenWait[],
  again: readonly string[],
  paint: Paint,
): string {
  return waits
    .map((wait) => {
      const command = (...answer: string[]): string =>
        `    ${paint('cyan', shellCommand(['loopchart', 'respond', runId, wait.waitId, ...again, ...answer]))}`;
      const ways = listAnswers(wait).flatMap(([purpose, ...answer]) => [`  To ${purpose}:`, command(...answer)]);
      return [describeWait(wait, paint), ...ways].join('\n');
    })
    .join('\n\n');
}

/** Each way to answer the wait: what it is for, and then the flags of `loopchart respond`. */
export function listAnswers(wait: OpenWait): [purpose: string, ...flags: string[]][] {
  if (wait.kind === 'client')
    return [
      ['give its result', '--result', 'JSON'],
      ['say why there is none', '--error', 'WHY'],
    ];
  if (wait.kind !== 'approval') return [['answer', '--text', 'YOUR ANSWER']];
  const ways: [string, ...string[]][] = [
    ['approve', '--approve'],
    ['deny', '--deny'],
  ];
  return wait.editable ? [...ways, ['approve other params', '--approve', '--params', 'JSON']] : ways;
}
