// The ids of calls and the names of files, in forms that the provider takes.
import type { Message, ModelFile } from '../../define/model.js';
import { hashText } from '../../model/hash.js';
import type { Quirks } from './quirks.js';

const PORTABLE_ID = /^[a-zA-Z0-9]{9}$/;
const PLAIN_ID = /^[\w-]{1,40}$/;
const MAX_FILE_NAME_CHARS = 180;

/**
 * Replaces an id that the provider would refuse, or that an earlier call has, with nine letters and digits. Other ids
 * stay, because Kimi reads its own, and some gateways keep a signature in them.
 */
export function replaceCallIds(messages: readonly Message[], quirks: Quirks): Message[] {
  const accepted = quirks.has('portableCallIds') ? PORTABLE_ID : quirks.has('plainCallIds') ? PLAIN_ID : undefined;
  const sentAs = new Map<string, string>();
  let count = 0;
  return messages.map((message) => {
    if (message.role === 'tool') {
      const callId = sentAs.get(message.callId) ?? message.callId;
      return callId === message.callId ? message : { ...message, callId };
    }
    if (message.role !== 'assistant' || !message.calls) return message;
    const given = message.calls;
    const calls = given.map((call) => {
      count += 1;
      const id = !sentAs.has(call.id) && (accepted?.test(call.id) ?? true) ? call.id : hashText(`${count} ${call.id}`);
      sentAs.set(call.id, id);
      return id === call.id ? call : { ...call, id };
    });
    return calls.every((call, index) => call === given[index]) ? message : { ...message, calls };
  });
}

/** Bedrock wants documents' names to differ before the extension, and to hold only letters, digits, spaces and `-()[]`. */
export function simplifyFileNames(messages: readonly Message[]): Message[] {
  const taken = new Set<string>();
  const rename = (file: ModelFile): ModelFile => {
    if (file.mediaType.startsWith('image/')) return file;
    const [extension = ''] = /\.\w{1,8}$/.exec(file.name) ?? [];
    const words = file.name
      .slice(0, file.name.length - extension.length)
      .normalize('NFKD')
      .replace(/[\p{M}'’]/gu, '')
      .replace(/[^a-zA-Z0-9()[\]-]+/g, ' ');
    const stem = words.slice(0, MAX_FILE_NAME_CHARS).trim() || 'document';
    let name = stem;
    for (let copy = 2; taken.has(name.toLowerCase()); copy++) name = `${stem} (${copy})`;
    taken.add(name.toLowerCase());
    return { ...file, name: name + extension };
  };
  return messages.map((message) => (message.files ? { ...message, files: message.files.map(rename) } : message));
}
