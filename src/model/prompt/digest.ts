// Writes accounts of a run that fit a number of tokens, for judges and summaries. The oldest lines are dropped first.
import { argsOf, listFeedback, type TimelineEntry, type Turn } from '../../../machines/history.js';
import type { LoopContext } from '../../../machines/loop/context.js';
import { clip, joinParagraphs, jsonToText } from './text.js';
import { clipToTokens, estimateTokens } from './tokens.js';

const MIN_LINE_CHARS = 160;
const CHARS_PER_DIGEST_TOKEN = 3;

/** Writes a line for each item, with an equal share of the room. Older items that still don't fit are only counted. */
function digestItems<Item>(
  items: readonly Item[],
  maxTokens: number,
  lineOf: (item: Item, maxChars: number) => string,
): string {
  const share = Math.max(MIN_LINE_CHARS, Math.floor((maxTokens * CHARS_PER_DIGEST_TOKEN) / items.length));
  const lines: string[] = [];
  let left = maxTokens;
  for (const item of items.toReversed()) {
    const line = clipToTokens(lineOf(item, share), maxTokens);
    left -= estimateTokens(line);
    if (left < 0 && lines.length > 0) break;
    lines.push(line);
  }
  if (lines.length < items.length) lines.push(`- (${items.length - lines.length} earlier ones left out)`);
  return lines.reverse().join('\n');
}

export function digestTimeline(timeline: readonly TimelineEntry[], maxTokens: number): string {
  return digestItems(
    timeline,
    maxTokens,
    ({ name, data }, maxChars) => `- ${name}: ${clip(jsonToText(data), maxChars)}`,
  );
}

export function digestSteps(turns: readonly Turn[], maxTokens: number): string {
  const steps = turns.flatMap((turn) => turn.calls.map((call, index) => ({ turn, call, index })));
  return digestItems(steps, maxTokens, ({ turn, call, index }, maxChars) => {
    const args = clip(JSON.stringify(argsOf(call)), maxChars / 3);
    const result = clip(listFeedback(turn, index).map(jsonToText).join(' '), maxChars - args.length);
    return `- turn ${turn.iteration}: ${call.action} ${args}${result && ` → ${result}`}`;
  });
}

export function findSummary({ history }: LoopContext): string | undefined {
  return history[0]?.notes.find((note) => note.kind === 'summary')?.text;
}

/** Writes an account of the instruction, the goal and the work that was done in `turns`. */
export function digestWork(
  { context }: { context: LoopContext },
  maxTokens: number,
  turns: readonly Turn[] = context.history,
): string {
  const { run, opening, history } = context;
  const steers = history.flatMap((turn) => turn.notes.flatMap((note) => (note.kind === 'steer' ? note.text : [])));
  const summary = findSummary(context);
  return joinParagraphs(
    opening !== null && `The agent's instruction:\n${clipToTokens(opening.instruction, maxTokens / 10)}`,
    `The goal:\n${clipToTokens([opening?.query ?? run.redactedInput ?? run.input, ...steers].join('\n'), maxTokens / 6)}`,
    summary && `Earlier work:\n${clipToTokens(summary, maxTokens / 4)}`,
    `Steps:\n${digestSteps(turns, maxTokens / 2)}`,
  );
}
