// Fits the earlier conversation into a request. A stored prompt leaves it out, since the thread has it.
import type { LoopContext } from '../../../../machines/loop/context.js';
import type { Message, Prompt, Wording } from '../../../../machines/prompt.js';
import type { EntryOf } from '../../../../machines/thread.js';
import { appendMessage, listTails } from '../preamble.js';
import type { Reader } from '../target.js';
import { joinParagraphs, writeSection } from '../text.js';
import { clipToTokens, measureMessages, type Size } from '../tokens.js';
import { describePendingWait, digestEpisodes } from './account.js';
import type { Episode } from './episodes.js';
import { writeEpisode, writeNote } from './messages.js';

/** The shares of the room that the summary, and a digest of what doesn't fit, may take. */
const SUMMARY_SHARE = 0.3;
const DIGEST_SHARE = 0.15;
const MAX_WAIT_CHARS = 1_000;

export interface Conversation {
  readonly summary: EntryOf<'summary'> | undefined;
  readonly episodes: readonly Episode[];
}

/** The earlier conversation as messages. `hasOpening` means that they include the request's first query. */
export type Earlier = Size & {
  readonly messages: readonly Message[];
  readonly hasOpening: boolean;
  readonly room: number;
  /** The hash of the last `reactive` text in these messages. */
  readonly reactive?: string;
};

export const nothingEarlier: Earlier = { messages: [], chars: 0, tokens: 0, hasOpening: false, room: 0 };

const made = new WeakMap<Conversation, Map<string, Earlier>>();

/** Writes the earlier conversation in about `room` tokens at most. The same arguments always give the same messages. */
export function getEarlier(conversation: Conversation, target: Reader, room: number): Earlier {
  const key = JSON.stringify([target.wording.loop, target.model, target.protocol, target.nonce, room]);
  const known = made.get(conversation) ?? new Map<string, Earlier>();
  const earlier = known.get(key) ?? fitIntoRoom(conversation, target, room);
  made.set(conversation, known.set(key, earlier));
  return earlier;
}

function fitIntoRoom({ summary, episodes }: Conversation, target: Reader, room: number): Earlier {
  const waits = (summary?.waits ?? []).map((wait) => describePendingWait(wait, MAX_WAIT_CHARS));
  const headOf = (digest: string): Message[] => {
    const text = joinParagraphs(summary && clipToTokens(summary.text, room * SUMMARY_SHARE), digest);
    const content = joinParagraphs(
      text && writeSection('SUMMARY', target.nonce, `The conversation so far, in short:\n${text}`),
      writeNote('The user had attached:', summary?.fileNames ?? [], target),
      writeNote('Earlier work was waiting for:', waits, target),
    );
    return content ? [{ role: 'user', content }] : [];
  };
  const parts = episodes.map((episode) => writeEpisode(episode, target, false));
  const sizes = parts.map((part) => measureMessages(part).tokens);
  const excess = sizes.reduce((sum, tokens) => sum + tokens, measureMessages(headOf('')).tokens) - room;

  // Episodes are dropped in large steps, so that the start of the request stays the same for many messages.
  const step = Math.max(1, room / 3);
  let toDrop = excess > 0 ? Math.ceil(excess / step) * step + room * DIGEST_SHARE : 0;
  let dropped = 0;
  while (toDrop > 0 && dropped < episodes.length) toDrop -= sizes[dropped++] as number;

  const first = episodes.findIndex(({ message }, index) => index >= dropped && message !== undefined);
  if (first >= 0) parts[first] = writeEpisode(episodes[first] as Episode, target, true);
  const digest = dropped > 0 ? digestEpisodes(episodes.slice(0, dropped), room * DIGEST_SHARE) : '';
  const messages = [...headOf(digest), ...parts.slice(dropped).flat()];
  const works = episodes.slice(dropped).flatMap((episode) => [...episode.works.values()]);
  const turns = works.flatMap((work) => (work.loop === target.wording.loop ? work.turns : []));
  const reactive = listTails(turns.map(({ preamble }) => preamble)).findLast((tail) => tail.reactive)?.reactive;
  return { messages, ...measureMessages(messages), hasOpening: first >= 0, room, reactive };
}

/** All the messages of the prompt in this context: the system's, the earlier ones, and the run's own. */
export function assembleMessages(
  context: LoopContext,
  wording: Wording,
  conversation: Conversation | undefined,
): readonly Message[] {
  const { messages, model, protocol, earlier } = context.prompt as Prompt;
  if (!earlier || !conversation) return messages;
  const target = { wording, model, protocol, nonce: context.run.nonce };
  return insertEarlier(messages, getEarlier(conversation, target, earlier.room).messages);
}

function insertEarlier([system, ...own]: readonly Message[], earlier: readonly Message[]): Message[] {
  const joined: Message[] = system ? [system] : [];
  // Each run numbers its own calls, and servers refuse an id that comes twice.
  const taken = new Set<string>();
  const renamed = new Map<string, string>();
  const rename = (id: string): string => {
    renamed.set(id, taken.has(id) ? `d${taken.size.toString(36).padStart(8, '0')}` : id);
    taken.add(renamed.get(id) as string);
    return renamed.get(id) as string;
  };
  for (const message of [...earlier, ...own]) {
    // A message that needs no change stays the same object, since adapters convert each object only once.
    if (message.role === 'tool') {
      const callId = renamed.get(message.callId) ?? message.callId;
      joined.push(callId === message.callId ? message : { ...message, callId });
    } else if (message.role === 'assistant' && message.calls) {
      const calls = message.calls.map((call) => ({ ...call, id: rename(call.id) }));
      joined.push(message.calls.every(({ id }, index) => id === calls[index]?.id) ? message : { ...message, calls });
    } else appendMessage(joined, message);
  }
  return joined;
}
