// Signed reasoning is valid only after exactly the text that preceded it, so the tails and rejected replies before it
// stay in the prompt. From the first signed reasoning on, the loop's `reactive` text is therefore added only when it
// has changed, and each rejected reply is followed by its problem.
//
// A thread keeps no recalled memories, since they may be erased. So if an exchange recalled something, the next message
// is sent without that exchange's signed reasoning.
import type { Preamble, Rejected, Tail } from '../../../machines/history.js';
import { isJsonObject } from '../../../machines/json.js';
import type { Message } from '../../../machines/prompt.js';
import * as templates from '../../../prompts/engine.generated.js';
import { render } from '../../define/template/template.js';
import { writeOutReply } from '../ask-model.js';
import type { Reader } from './target.js';
import { defuse, joinParagraphs } from './text.js';

export function writePreamble({ rejected = [], tail }: Preamble = {}, target: Reader): Message[] {
  return [
    ...rejected.flatMap((reply) => [...writeTail(reply.tail), ...writeRejected(reply, target)]),
    ...writeTail(tail),
  ];
}

/** The tails that a prompt with these preambles holds, in order. */
export function listTails(preambles: readonly (Preamble | undefined)[]): Tail[] {
  return preambles.flatMap(({ rejected = [], tail } = {}) =>
    [...rejected.map((reply) => reply.tail), tail].flatMap((one) => one ?? []),
  );
}

/**
 * Appends a message. Roles have to alternate, so a user message is merged into the last message if that is a user's
 * too.
 */
export function appendMessage(messages: Message[], message: Message): void {
  const last = messages.at(-1);
  if (message.role !== 'user' || last?.role !== 'user') {
    messages.push(message);
    return;
  }
  const { aside, ...rest } = message;
  const files = [...(last.files ?? []), ...(message.files ?? [])];
  messages[messages.length - 1] = {
    ...rest,
    content: joinParagraphs(last.content, message.content),
    ...(files.length > 0 && { files }),
    ...(aside && last.aside && { aside }),
  };
}

function writeTail(tail: Tail | undefined): Message[] {
  if (!tail || !(tail.text || tail.deeds)) return [];
  const { text, deeds } = tail;
  return [{ role: 'user', content: text, aside: true, tailChars: text.length, ...(deeds && { deeds }) }];
}

function writeRejected({ text, calls = [], echo, problem }: Rejected, target: Reader): Message[] {
  const kept = echo?.model === target.model && { echo: echo.data };
  const verdict = defuse(render(templates.rejected, { problem }));
  if (target.protocol !== 'tools' || calls.length === 0) {
    return [
      { role: 'assistant', content: defuse(writeOutReply({ text, calls })), ...kept },
      { role: 'user', content: verdict, aside: true },
    ];
  }
  const sound = calls.map((call) => ({ ...call, arguments: defuse(asJsonObject(call.arguments)) }));
  return [
    { role: 'assistant', content: defuse(text), calls: sound, ...kept },
    ...calls.map(({ id }): Message => ({ role: 'tool', callId: id, content: verdict })),
  ];
}

/**
 * Returns the text if it is a JSON object, and otherwise `{}`. Providers refuse a request in which a call's arguments
 * are anything else.
 */
function asJsonObject(text: string): string {
  try {
    return isJsonObject(JSON.parse(text)) ? text : '{}';
  } catch {
    return '{}';
  }
}
