// A long thread is summarised in large steps, since each one breaks the provider's prefix cache.
import type { Json } from '../../../machines/json.js';
import type { EntryBody, ThreadEntry } from '../../../machines/thread.js';
import * as templates from '../../../prompts/engine.generated.js';
import type { Emit } from '../../define/events.js';
import { render } from '../../define/template/template.js';
import { describeEpisode, digestEpisodes } from '../../model/prompt/earlier/account.js';
import { type Episode, gatherEpisodes } from '../../model/prompt/earlier/episodes.js';
import { joinParagraphs } from '../../model/prompt/text.js';
import { clipToTokens, contextTokensOf, estimateTokens } from '../../model/prompt/tokens.js';
import { isEnding } from '../../store/thread/messages.js';
import { advanceState, nothingCarried } from '../../store/thread/state.js';
import type { RunThreadView } from '../../store/thread/view.js';
import { computeThreadWindow, computeWindow, type StageEnv } from '../work/env.js';
import { askJudge, buildFlatSchema } from '../work/judge.js';

/**
 * When a thread is full, and how much of it a summary leaves, as a share of the window and a count of user messages.
 * The count keeps the cost of a message flat under any window.
 */
const FULL = { share: 0.4, messages: 100 };
const KEPT = { share: 0.12, messages: 30 };
/** The tokens of the markers around a message and its answer. */
const TOKENS_PER_MESSAGE = 60;
const MAX_SUMMARY_TOKENS = 2_000;
const MAX_PART_CHARS = 4_000;

const output = buildFlatSchema<{ summary: string }>({ summary: 'string' });

/** Summarises the older messages if the thread is full. Returns the entry to add, or undefined if none is needed. */
export async function summarizeThread(view: RunThreadView, env: StageEnv): Promise<EntryBody | undefined> {
  const upTo = findCut(view, computeThreadWindow(env));
  const leaving = view.entries.filter(({ position }) => position < upTo);
  if (leaving.length === 0) return undefined;
  env.io.emit({ type: 'status', text: 'Summarising the earlier conversation' });

  const room = Math.min(MAX_SUMMARY_TOKENS, computeThreadWindow(env) / 12);
  const batchTokens = Math.min(computeWindow(env), ...env.resources.tiers.speed.map(contextTokensOf)) / 2;
  let text = view.summary?.text ?? '';
  for (const batch of splitIntoBatches(gatherEpisodes(leaving, view.isWithdrawn), batchTokens)) {
    env.io.signal.throwIfAborted();
    const plain = (): string => joinParagraphs(clipToTokens(text, room / 2), digestEpisodes(batch.episodes, room / 2));
    text = clipToTokens((await ask(text, batch.accounts, room, env)) || plain(), room);
  }
  const standing = leaving.filter((entry) => !view.isWithdrawn(entry));
  return { kind: 'summary', upTo, text, ...advanceState(view.summary ?? nothingCarried, standing) };
}

/** The position of the oldest message that stays, or 0 while the thread isn't full. */
function findCut({ entries, isWithdrawn, position: own }: RunThreadView, window: number): number {
  const withdrawals = entries.filter((entry) => entry.kind === 'withdrawal');
  // A loop sees no calls but its own, so only the loop with the most tokens counts.
  const byLoop = new Map<string, number>();
  let [shared, most, messages, cut] = [0, 0, 0, own];
  for (const entry of entries.toReversed()) {
    const tokens = isWithdrawn(entry) ? 0 : estimateEntryTokens(entry);
    if (entry.kind === 'turn') {
      byLoop.set(entry.loop, (byLoop.get(entry.loop) ?? 0) + tokens);
      most = Math.max(most, byLoop.get(entry.loop) as number);
    } else shared += tokens;
    if (entry.kind !== 'message' || entry.id !== entry.runId) continue;
    messages++;
    // A follow-up most often means the last message, so that stays if it fits at all.
    const share = messages === 1 ? FULL.share : KEPT.share;
    if (shared + most <= window * share && messages <= KEPT.messages) cut = Math.min(cut, entry.position);
  }
  if (shared + most <= window * FULL.share && messages <= FULL.messages) return 0;
  // The cut must not separate a withdrawal from the entries that it took back.
  return withdrawals.reduceRight((at, { from, position }) => (from < at && at <= position ? from : at), cut);
}

function estimateEntryTokens(entry: ThreadEntry): number {
  if (entry.kind === 'message') return estimateTokens(entry.text) + TOKENS_PER_MESSAGE;
  if (isEnding(entry)) return estimateTokens(JSON.stringify([entry.result.answer, entry.result.output]));
  if (entry.kind !== 'turn' || entry.nonce !== undefined) return 0;
  const { query = '', thought = '', calls = [], notes = [], preamble } = entry;
  return estimateTokens(
    query +
      thought +
      JSON.stringify(
        [calls.filter(({ args }) => args), notes.map((note) => ({ ...note, shown: undefined })), preamble ?? []].flat(),
      ),
  );
}

/**
 * Splits episodes into batches that each fit one request. There are several only if a summary was erased, or the
 * model's window has shrunk.
 */
function splitIntoBatches(
  episodes: readonly Episode[],
  maxTokens: number,
): { episodes: Episode[]; accounts: Json[] }[] {
  const batches: { episodes: Episode[]; accounts: Json[] }[] = [];
  let left = 0;
  for (const episode of episodes) {
    const account = describeEpisode(episode, Math.min(MAX_PART_CHARS, maxTokens / 4));
    const tokens = estimateTokens(JSON.stringify(account));
    if (tokens > left) {
      batches.push({ episodes: [], accounts: [] });
      left = maxTokens;
    }
    left -= tokens;
    batches.at(-1)?.episodes.push(episode);
    batches.at(-1)?.accounts.push(account);
  }
  return batches;
}

async function ask(soFar: string, conversation: Json, room: number, env: StageEnv): Promise<string | undefined> {
  // Only events with no text are passed on, because a run's events are stored and must hold no copy of what other runs
  // said.
  const emit: Emit = (event) => void (['model.call', 'usage', 'warning'].includes(event.type) && env.io.emit(event));
  const { signal, spend, isOverBudget, cutOffs } = env.io;
  const { value } = await askJudge(
    { ...env, io: { ...env.io, signal, spend, isOverBudget, cutOffs, emit } },
    {
      name: 'summarize_history',
      tier: 'speed',
      prompt: render(templates.summarizeThread, { words: Math.round(room / 2) }),
      data: () => ({ ...(soFar && { summary_so_far: soFar }), conversation }),
      output,
    },
  );
  return value?.summary.trim();
}
