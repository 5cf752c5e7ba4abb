// The whole request of a turn. A run stores its own part, and the rest is written again from its thread.
import type { Json } from '../../../machines/json.js';
import type { Message, Prompt } from '../../../machines/prompt.js';
import type { ThreadEntry } from '../../../machines/thread.js';
import { findDeedsInEntries } from '../../../src/model/prompt/earlier/episodes.js';
import { withMeanwhile } from '../../../src/model/prompt/earlier/meanwhile.js';
import { omitRefused } from '../../../src/model/prompt/earlier/refused.js';
import { assembleMessages } from '../../../src/model/prompt/earlier/within-room.js';
import { hashMessages } from '../../../src/states/work/sent.js';
import { type Change, patch } from '../../../src/store/delta.js';
import { buildThreadView } from '../../../src/store/thread/view.js';
import { eventsDuring } from './attempts.js';
import { contextAt, type Frame, type Replay } from './replay.js';

/** `changed`: the thread has been edited, erased or masked since. `unchecked`: the run kept nothing to check it by. */
export type Doubt = 'changed' | 'unchecked';

/** `earlierCount` says how many of the prompt's messages, after the system's, are of the earlier conversation. */
export type SentPrompt = Prompt & { readonly earlierCount: number; readonly doubt?: Doubt };

/** `frame` is one that asks the model. `thread` has the entries from the first that the run was shown. */
export function rebuildRequest(replay: Replay, frame: Frame, thread: readonly ThreadEntry[]): SentPrompt {
  const context = contextAt(frame);
  const prompt = context.prompt as Prompt;
  const sent = eventsDuring(replay, frame).find((event) => event.type === 'request');
  if (!sent && !prompt.earlier) return { ...prompt, earlierCount: 0 };

  const { run, background } = (replay.frames[0] as Frame).turn.actor.latest;
  const end = background.thread?.to ?? 0;
  const view = background.earlier
    ? buildThreadView(background.earlier)
    : buildThreadView(
        thread.filter(({ position }) => position < end),
        run.id,
      );
  const joined = assembleMessages(context, prompt.earlier?.wording ?? { loop: context.run.loop }, view);
  const since = omitRefused(thread.filter(({ position }) => position >= end)).filter(({ runId }) => runId !== run.id);
  const told = Math.max(sent?.deeds ?? 0, ...joined.map((message) => (message.role === 'user' && message.deeds) || 0));
  const { messages, tailChars } = withMeanwhile(
    { messages: joined, tailChars: prompt.sections.tail },
    findDeedsInEntries(since).slice(0, told),
    context.run,
    sent?.deedTokens ?? 0,
  );
  const isSame = !sent || hashMessages(messages) === sent.hash;
  const changes = (isSame && sent?.changes) || [];
  return {
    ...prompt,
    messages: patch(messages as Json, changes as unknown as Change[]) as Message[],
    sections: { ...prompt.sections, tail: tailChars },
    earlierCount: joined.length - prompt.messages.length,
    doubt: isSame ? (prompt.earlier && !prompt.earlier.wording ? 'unchecked' : undefined) : 'changed',
  };
}
