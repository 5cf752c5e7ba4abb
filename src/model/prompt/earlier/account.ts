// Writes short accounts of a thread's episodes. A summary is written from them, and they are used instead if there is
// no summary.
import type { Json } from '../../../../machines/json.js';
import type { Previous, RunWait } from '../../../../machines/thread.js';
import { writeResult } from '../history.js';
import { clip, joinParagraphs, jsonToText } from '../text.js';
import { estimateTokens } from '../tokens.js';
import { type Deed, type Episode, hasRun, listDeeds } from './episodes.js';

const MIN_PART_CHARS = 120;

export function describeAnswer(ending: Previous | undefined): string {
  if (!ending) return '(No answer yet.)';
  const { answer, output, status, shown } = ending;
  if (shown) return joinParagraphs(shown, '(The user stopped this answer here.)', answer);
  return answer ?? (output === undefined ? `(No answer: the run ${status}.)` : jsonToText(output));
}

export function describeDeed(
  { action, args: own, editedArgs: args = own, status, notes }: Deed,
  maxChars: number,
): string {
  const outcome = { done: '', started: ' (started; its outcome is unknown)' }[status as string] ?? ` (${status})`;
  const result = clip(writeResult(notes), maxChars);
  return `${action}${args ? ` ${clip(JSON.stringify(args), maxChars)}` : ''}${outcome}${result && ` → ${JSON.stringify(result)}`}`;
}

export function describePendingWait(wait: RunWait, maxChars: number): string {
  if (wait.kind === 'approval') return `an approval of ${wait.action} ${clip(JSON.stringify(wait.params), maxChars)}`;
  if (wait.kind === 'client') return `the result of ${wait.action}, from the user's page`;
  return wait.question ? `an answer to ${JSON.stringify(clip(wait.question, maxChars))}` : 'a job';
}

/**
 * Describes an episode as JSON, so that nobody's words can pass for another's. Each part has at most `maxChars`
 * characters.
 */
export function describeEpisode(
  { message, files, steers, withdrawn = [], works, waits, ending }: Episode,
  maxChars: number,
): Json {
  const actions = [...withdrawn, ...listDeeds(works.values()).filter(hasRun)];
  const share = Math.max(MIN_PART_CHARS, maxChars / actions.length);
  return {
    user: [message ?? [], steers].flat().map((text) => clip(text, maxChars)),
    ...(files && { files: files.map((name) => clip(name, MIN_PART_CHARS)) }),
    ...(actions.length > 0 && { actions: actions.map((deed) => describeDeed(deed, share)) }),
    ...(waits.size > 0 && { waits_for: [...waits.values()].map((wait) => describePendingWait(wait, share)) }),
    assistant: clip(describeAnswer(ending), maxChars),
  };
}

/**
 * Writes a line for each episode, within `maxTokens`. If not all fit, it keeps those with actions first, and then the
 * newest.
 */
export function digestEpisodes(episodes: readonly Episode[], maxTokens: number): string {
  const share = Math.max(MIN_PART_CHARS, Math.floor(maxTokens / episodes.length));
  const lines = episodes.map((episode) => {
    const account = describeEpisode(episode, share);
    return { text: clip(JSON.stringify(account), maxTokens * 2), hasActions: 'actions' in Object(account) };
  });
  let left = maxTokens;
  const byWorth = lines.toReversed().sort((a, b) => Number(b.hasActions) - Number(a.hasActions));
  const kept = new Set(
    byWorth.filter(({ text }) => {
      left -= estimateTokens(text);
      return left >= 0;
    }),
  );
  const omitted = kept.size < lines.length ? [`(${lines.length - kept.size} messages left out)`] : [];
  return [...omitted, ...lines.flatMap((line) => (kept.has(line) ? line.text : []))].join('\n');
}
