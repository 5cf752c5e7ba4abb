// Adds the bytes of a prompt's files to one model's request. A file that can't be shown is replaced by a notice.

import { platform } from '#platform';
import { type FileRef, REFUSED } from '../../../machines/files.js';
import type { Message as PromptMessage } from '../../../machines/prompt.js';
import { toBase64 } from '../../define/base64.js';
import { isAccepted } from '../../define/media-type.js';
import type { Message, Model, ModelFile } from '../../define/model.js';
import { defuse } from '../../model/prompt/text.js';
import type { StageEnv } from './env.js';
import { hashBytes, MAX_FILE_BYTES, readAttachmentBytes } from './keep-files.js';

/** Bedrock takes no more files than this, and Anthropic takes more only if the pictures are smaller. */
const MAX_FILES = 20;
const MAX_BASE64_CHARS = Math.ceil(MAX_FILE_BYTES / 3) * 4;
/** Old files leave this many at a time, since each change breaks the provider's cache. */
const FILES_DROPPED_TOGETHER = 10;
/** About what a screenshot or a page takes. */
const TOKENS_PER_FILE = 1_200;

export interface Showing {
  readonly messages: readonly Message[];
  /** What the files add to the prompt's estimate. */
  readonly tokens: number;
  /** The files that this model isn't shown, for `Window.unshown`. */
  readonly unshown?: Readonly<Record<string, string>>;
  /** Returns `unshown` as it should be if the server refuses this request's files, and warns of each new entry. */
  ifRefused(): Readonly<Record<string, string>>;
}

type FileSlot = {
  readonly file: FileRef;
  readonly message: number;
  readonly key: string;
  base64?: string;
  why?: string;
};

/** Each file is read and encoded once, for as long as the history holds it. */
const encoded = new WeakMap<FileRef, string>();

export async function showFiles(
  messages: readonly PromptMessage[],
  tailChars: number,
  model: Model,
  refused: ReadonlySet<string>,
  env: StageEnv,
): Promise<Showing> {
  const known = env.context.window.unshown;
  const places = messages.flatMap(({ files = [] }, message) =>
    files.map((file): FileSlot => ({ file, message, key: `${model.name} ${file.sha256 || file.name}` })),
  );
  const lastReply = messages.findLastIndex(({ role }) => role === 'assistant');
  let unshown = known;
  const withhold = (place: FileSlot, why: string): void => {
    place.why = why;
    if (unshown?.[place.key] !== undefined) return;
    unshown = { ...unshown, [place.key]: why };
    env.io.emit({ type: 'warning', message: `The file "${place.file.name}" can't be shown to ${model.name}: ${why}.` });
  };

  const attached = new Set<string>();
  for (const place of places) {
    const { mediaType, withheld, attachment, sha256 } = place.file;
    const unaccepted = isAccepted(mediaType, model.accepts) ? undefined : `the model doesn't accept ${mediaType}`;
    const why = withheld ?? known?.[place.key] ?? (refused.has(place.key) ? REFUSED : unaccepted);
    if (why) withhold(place, why);
    // Later messages of a thread inherit earlier attachments, so a repeated one is shown only once.
    else if (attachment && attached.has(sha256)) place.why = '';
    else if (attachment) attached.add(sha256);
  }

  const wanted = places.filter(({ why }) => why === undefined);
  let [count, chars] = [0, 0];
  for (const place of sortByImportance(wanted, lastReply)) {
    const base64 = count < MAX_FILES ? await loadBase64(place.file, env) : '';
    if (base64 === undefined) withhold(place, 'its bytes are no longer at hand');
    else if (base64 && chars + base64.length <= MAX_BASE64_CHARS) {
      place.base64 = base64;
      [count, chars] = [count + 1, chars + base64.length];
    } else if (place.message > lastReply) withhold(place, `a request holds ${MAX_FILES} files and 20 MiB at most`);
  }

  const byMessage = new Map<number, FileSlot[]>();
  for (const place of places) byMessage.set(place.message, [...(byMessage.get(place.message) ?? []), place]);
  return {
    messages: messages.map((message, index) =>
      withFiles(
        message,
        byMessage.get(index),
        index === messages.length - 1 ? tailChars : (message.role === 'user' && message.tailChars) || 0,
      ),
    ),
    tokens: count * TOKENS_PER_FILE,
    unshown,
    ifRefused() {
      // If the request has new files, only those are blamed, since the server has accepted the others before.
      const shown = places.filter(({ base64 }) => base64);
      const fresh = shown.filter(({ message }) => message > lastReply);
      for (const place of fresh.length > 0 ? fresh : shown) withhold(place, REFUSED);
      return unshown ?? {};
    },
  };
}

/**
 * Orders files by which to keep: those that the model hasn't seen, then attachments, then results from the latest back.
 * The oldest results are left out.
 */
function sortByImportance(places: readonly FileSlot[], lastReply: number): FileSlot[] {
  const seen = places.filter(({ message }) => message <= lastReply);
  const results = seen.filter(({ file }) => !file.attachment);
  const dropped = Math.ceil(Math.max(0, places.length - MAX_FILES) / FILES_DROPPED_TOGETHER) * FILES_DROPPED_TOGETHER;
  return [
    ...places.slice(seen.length),
    ...seen.filter(({ file }) => file.attachment).reverse(),
    ...results.slice(dropped).reverse(),
  ];
}

function withFiles(message: PromptMessage, places: readonly FileSlot[] | undefined, tailChars: number): Message {
  if (!places) return message as Message;
  const files = places.flatMap(({ file: { name, mediaType }, base64 }): ModelFile[] =>
    base64 ? [{ name, mediaType, base64 }] : [],
  );
  const notices = places.flatMap(({ file: { name }, base64, why }) => {
    if (base64) return [];
    if (why === undefined) return `\n[The file "${name}" is no longer shown.]`;
    return why ? `\n[The file "${name}" can't be shown to you: ${why}.]` : `\n[The file "${name}" is the one above.]`;
  });
  // The tail stays last, with the blank line before it.
  const end = message.content.length - (tailChars && tailChars + 2);
  const content = message.content.slice(0, end) + defuse(notices.join('')) + message.content.slice(end);
  const { files: _references, ...rest } = message;
  return { ...rest, content, ...(files.length > 0 && { files }) } as Message;
}

async function loadBase64(file: FileRef, env: StageEnv): Promise<string | undefined> {
  const known = file.base64 ?? encoded.get(file) ?? findInHistory(file, env);
  if (known) return known;
  const bytes =
    (file.attachment && (await readAttachedBytes(file, env))) ?? (await env.resources.blobs?.read(file.sha256));
  if (bytes) encoded.set(file, toBase64(bytes));
  return encoded.get(file);
}

function findInHistory({ sha256 }: FileRef, { context }: StageEnv): string | undefined {
  const files = context.history.flatMap(({ notes }) =>
    notes.flatMap((note) => (note.kind === 'file' ? note.file : [])),
  );
  return files.find((file) => file.sha256 === sha256 && file.base64)?.base64;
}

/**
 * Reads an attachment's bytes, and checks them against its hash. It may be from an earlier message, and the file at its
 * path may have changed since.
 */
async function readAttachedBytes(file: FileRef, { resources, screen }: StageEnv): Promise<Uint8Array | undefined> {
  const { path } = file.attachment ?? {};
  const given = resources.attachments.filter(({ ref, mediaType }) => mediaType && (ref === undefined || ref === path));
  const alike = given.toSorted((a) => (screen.redact(a.name) === file.name ? -1 : 0));
  for (const open of [...alike.map((attachment) => () => attachment), () => path && platform.reopen(path)]) {
    try {
      const attachment = open();
      const bytes = attachment ? await readAttachmentBytes(attachment) : undefined;
      if (bytes && (await hashBytes(bytes)) === file.sha256) return bytes;
    } catch {
      // The next candidate may have the file.
    }
  }
  return undefined;
}
