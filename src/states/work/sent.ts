// A stored prompt leaves out what its thread holds, so that an erased message is in no other run. These functions
// record what a viewer needs to rebuild the whole request, and to check that it came out the same.
import type { Json } from '../../../machines/json.js';
import type { Message } from '../../../machines/prompt.js';
import type { RunEventOf } from '../../define/events.js';
import type { Message as SentMessage } from '../../define/model.js';
import { hashText } from '../../model/hash.js';
import { diff } from '../../store/delta.js';

/** Most of a request's messages are the same objects as in the turn before. */
const hashes = new WeakMap<Message, string>();

export function hashMessages(messages: readonly Message[]): string {
  return hashText(messages.map(hashMessage).join(''));
}

function hashMessage(message: Message): string {
  const calls = (message.role === 'assistant' && message.calls) || [];
  const hash = hashes.get(message) ?? hashText(calls.reduce((text, call) => text + call.arguments, message.content));
  hashes.set(message, hash);
  return hash;
}

/**
 * Describes a request for its `request` event. `sent` differs from `whole` where a file or some reasoning was held
 * back.
 */
export function describeSent(
  whole: readonly Message[],
  sent: readonly SentMessage[],
): Pick<RunEventOf<'request'>, 'hash' | 'changes'> {
  const withoutBytes = sent.map((message, index) => {
    const files = whole[index]?.files?.filter(({ name }) => message.files?.some((file) => file.name === name));
    return message.files ? { ...message, files } : message;
  });
  const changes = sent === whole ? [] : diff(whole as Json, withoutBytes as Json);
  return { hash: hashMessages(whole), changes: changes.length > 0 ? changes : undefined };
}
