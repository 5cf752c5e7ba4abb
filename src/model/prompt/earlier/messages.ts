// Writes the earlier conversation as one loop sees it. The loop's own turns get the same bytes that they had then, so
// that a provider's cache holds.
import type { Echo, Note } from '../../../../machines/history.js';
import type { Message } from '../../../../machines/prompt.js';
import type { CallRecord, Previous } from '../../../../machines/thread.js';
import { ANSWER_ACTION } from '../../../define/reserved-names.js';
import { writeOpening, writeOtherNotes, writeTurn } from '../history.js';
import { writePreamble } from '../preamble.js';
import type { Reader } from '../target.js';
import { defuse, joinParagraphs, writeSection } from '../text.js';
import { describeAnswer, describeDeed, describePendingWait } from './account.js';
import { type Episode, hasRun, listDeeds, type PastTurn, stripToName, type Work } from './episodes.js';

const MAX_REMARK_CHARS = 1_000;

const UNFINISHED: Partial<Record<CallRecord['status'], string>> = {
  waiting: 'Not done: it waits for an approval, and runs once that is given. Do not ask for it again.',
  started: 'It was started, and has given no result. It may have taken effect, so check before you repeat it.',
  skipped: 'Not done.',
  denied: 'Not done: it was refused.',
  failed: 'It failed.',
};

const writeAside = (...parts: (string | undefined | false)[]): Message[] =>
  parts.some(Boolean) ? [{ role: 'user', content: joinParagraphs(...parts), aside: true }] : [];

export function writeNote(heading: string, lines: readonly string[], { nonce }: Reader): string | false {
  return lines.length > 0 && writeSection('NOTE', nonce, [heading, ...lines.map((line) => `- ${line}`)].join('\n'));
}

/**
 * Writes one episode as messages. `isFirst` is for the first query of a request, which also says how blocks are
 * written.
 */
export function writeEpisode(episode: Episode, target: Reader, isFirst: boolean): Message[] {
  const { message, withdrawn = [], works, waits, ending } = episode;
  const { nonce } = target;
  const messages = writeAside(
    writeNote(
      'The user has withdrawn what they said next. These actions had already run for it, and their effects stand:',
      withdrawn.map((deed) => describeDeed(deed, MAX_REMARK_CHARS)),
      target,
    ),
  );
  if (message === undefined && works.size === 0 && !ending) return messages;

  const all = [...works.values()];
  const own = all.filter(({ loop }) => loop === target.wording.loop);
  if (message === undefined)
    messages.push(...writeAside(writeSection('NOTE', nonce, 'Work on an earlier message goes on.')));
  else if (own.length === 0) messages.push(writeOpening({ query: message, notes: [], isFirst }, target));
  for (const [index, work] of own.entries()) {
    const query = work.query ?? message;
    const notes = omitLoadedNotes(work.turns.find(({ iteration }) => iteration === 0)?.notes ?? []);
    const isOpening = query !== undefined && work.turns[0]?.iteration === 0;
    if (isOpening) messages.push(writeOpening({ query, notes, isFirst: isFirst && index === 0 }, target));
    for (const turn of work.turns) if (turn.iteration > 0) messages.push(...writePastTurn(turn, target));
  }

  const heard = own.flatMap(({ turns }) => turns.flatMap(({ notes }) => notes));
  const unheard = episode.steers.filter((text) => !heard.some((note) => note.kind === 'steer' && note.text === text));
  const others = listDeeds(all.filter((work) => !own.includes(work))).filter(hasRun);
  const unexplained = [...waits.values()].filter(
    ({ kind, loop }) => kind !== 'approval' || loop !== target.wording.loop,
  );
  messages.push(
    ...writeAside(
      message !== undefined &&
        isDelegated(own, message) &&
        `That was for this message:\n${writeSection('USER_MESSAGE', nonce, message)}`,
      ...writeOtherNotes(
        unheard.map((text) => ({ kind: 'steer', text })),
        target,
      ),
      own.length === 0 && writeNote('The user attached:', episode.files ?? [], target),
      writeNote(
        'Other agents ran these actions for that:',
        countRepeatedLines(others.map((deed) => describeDeed(stripToName(deed), 0))),
        target,
      ),
      writeNote(
        'That work now waits for:',
        unexplained.map((wait) => describePendingWait(wait, MAX_REMARK_CHARS)),
        target,
      ),
    ),
  );
  const isAnswered = ending !== undefined || !messages.some(({ role }) => role === 'assistant');
  const last = own.at(-1)?.turns.at(-1);
  const echo = last?.calls.length === 0 ? last.echo : undefined;
  return isAnswered ? [...messages, writeAnswer(ending, echo, target)] : messages;
}

/** Whether the loop ran only as a child, with an input that lacks the user's words. */
function isDelegated(own: readonly Work[], message: string): boolean {
  return own.length > 0 && own.every(({ isRoot, query }) => !isRoot && query !== undefined && !query.includes(message));
}

function countRepeatedLines(lines: readonly string[]): string[] {
  const counts = new Map<string, number>();
  for (const line of lines) counts.set(line, (counts.get(line) ?? 0) + 1);
  return [...counts].map(([line, count]) => (count > 1 ? `${line}, ${count} times` : line));
}

/** Leaves out the notes of loaded actions, since each run has to load its actions anew. */
function omitLoadedNotes(notes: readonly Note[]): Note[] {
  return notes.filter(({ kind }) => kind !== 'loaded');
}

function writePastTurn({ calls, notes, ...turn }: PastTurn, target: Reader): Message[] {
  if (calls.length === 0)
    return [...writePreamble(turn.preamble, target), ...writeAside(...writeOtherNotes(omitLoadedNotes(notes), target))];
  const results = calls.flatMap(({ index, status, args }, call): Note[] => {
    const told = notes.flatMap((note) => ('call' in note && note.call === index ? { ...note, call } : []));
    const isTold = told.length > 0 && status !== 'started' && status !== 'waiting';
    const added = [!isTold && UNFINISHED[status], !args && "(This call's parameters are left out here.)"];
    return [...told, ...added.flatMap((value): Note[] => (value ? [{ kind: 'feedback', call, value }] : []))];
  });
  return writeTurn(
    {
      ...turn,
      calls: calls.map(({ id, action, args = {}, editedArgs }) => ({ id, action, args, editedArgs })),
      notes: [...results, ...omitLoadedNotes(notes).filter((note) => !('call' in note))],
    },
    target,
  );
}

/** Writes an earlier answer in the form that the model should use, so that the conversation teaches the format. */
function writeAnswer(ending: Previous | undefined, echo: Echo | undefined, target: Reader): Message {
  if (target.protocol === 'tools') {
    const output = ending?.answer !== undefined && ending.output !== undefined && JSON.stringify(ending.output);
    const content = defuse(joinParagraphs(describeAnswer(ending), output) || '(No answer.)');
    return { role: 'assistant', content, ...(echo?.model === target.model && { echo: echo.data }) };
  }
  const args =
    ending?.output === undefined
      ? { answer_payload: describeAnswer(ending) }
      : { output: ending.output, ...(ending.answer !== undefined && { answer_payload: ending.answer }) };
  const calls = [{ id: '', action: ANSWER_ACTION, args }];
  return writeTurn({ iteration: 0, thought: '', calls, notes: [], echo }, target)[0] as Message;
}
