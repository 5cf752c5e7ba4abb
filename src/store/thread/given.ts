// Converts a `history`, which an app keeps itself, to the entries that a thread would hold.
import type { LoopContext, RunStart } from '../../../machines/loop/context.js';
import { noUsage } from '../../../machines/outcome.js';
import type { EntryBody, ThreadEntry } from '../../../machines/thread.js';
import { createMask, redactSaid, type Said } from '../../define/secrets/taken.js';
import { hashText } from '../../model/hash.js';

/** One earlier message, for the `history` option of a run. */
export type HistoryMessage = {
  /** Says who wrote the message. */
  readonly role: 'user' | 'assistant';
  /** What was said. A user's text passes the loop's `redact`. */
  readonly text: string;
};

/** Adds a `history` to a run's start. The user's messages pass `redact`, as the run's input does. */
export function withHistory(
  start: RunStart,
  history: readonly HistoryMessage[],
  redact: (text: string) => string,
): RunStart & Pick<LoopContext, 'background'> {
  const at = history.findIndex((one) => !['user', 'assistant'].includes(one?.role) || typeof one.text !== 'string');
  if (at >= 0) throw new TypeError(`history[${at}] must be { role: 'user' or 'assistant', text: a string }.`);
  const said = history.map(({ role, text }) => ({ role, ...(role === 'user' ? redactSaid(text, redact) : { text }) }));
  const secrets = [...new Set(said.flatMap((one: Said) => one.secrets ?? []))];
  const mask = createMask(secrets) ?? String;
  const masked = said.map(({ role, text }) => ({ role, text: mask(text) }));
  const earlier = convertHistory(masked, redact(start.run.input));
  return { ...start, ...(secrets.length > 0 && { secrets }), background: { earlier } };
}

/** Converts messages to a thread's entries. `input` is the new message that follows them, if that is yet to run. */
export function convertHistory(history: readonly HistoryMessage[], input?: string): ThreadEntry[] {
  const exchanges: { said: string[]; answers: string[] }[] = [];
  for (const { role, text } of history) {
    const last = exchanges.at(-1);
    if (!last || (role === 'user' && last.answers.length > 0)) exchanges.push({ said: [], answers: [] });
    exchanges.at(-1)?.[role === 'user' ? 'said' : 'answers'].push(text);
  }
  const nonce = input === undefined ? '' : deriveNonce(history.find(({ role }) => role === 'user')?.text ?? input);
  const entries: (EntryBody & { runId: string })[] = [
    { kind: 'turn', by: '', loop: '', iteration: 0, nonce, runId: '' },
    ...exchanges.flatMap(({ said, answers }, index) => {
      const runId = `#${index}`;
      // Servers want the user to speak first.
      const message = {
        kind: 'message',
        id: runId,
        text: said.join('\n\n') || '(The conversation begins.)',
        runId,
      } as const;
      const ending = { status: 'completed', reason: 'exit', answer: answers.join('\n\n') } as const;
      const result = { ...ending, runId, loop: '', vars: {}, iterations: 0, usage: noUsage };
      return answers.length > 0 ? [message, { kind: 'result', result, runId } as const] : [message];
    }),
  ];
  return entries.map((entry, position) => ({ ...entry, at: 0, position }));
}

/**
 * Derives a nonce from a conversation's first message, so that every run of it has the same one and a provider's cache
 * holds. It needn't be secret, since no text that goes into a prompt can form a marker.
 */
function deriveNonce(text: string): string {
  return String(Number.parseInt(hashText(text), 36) % 10 ** 8).padStart(8, '0');
}
