// Reads the attachments other than pictures and PDFs, as notes for the model.
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import type { AttachmentNote, Note } from '../../../machines/history.js';
import type { Attachment } from '../../define/context.js';
import { toFailure } from '../../define/json/failure.js';
import { isPictureOrPdf, isText, normalizeMediaType } from '../../define/media-type.js';
import { redactSaid } from '../../define/secrets/taken.js';
import { clip } from '../../model/prompt/text.js';
import { estimateTokens } from '../../model/prompt/tokens.js';
import { computeWindow, type StageEnv } from './env.js';
import { MAX_NAME_CHARS } from './keep-files.js';

/** The shares of the context window that one text may take, and that all of them may. */
const SHARE = { one: 1 / 8, all: 1 / 3 };
/**
 * More bytes than any text needs for a token, even in UTF-16. So `redact` sees well past the place where a text is cut.
 */
const BYTES_PER_TOKEN = 12;

export async function readAttachments(env: StageEnv): Promise<{ notes: AttachmentNote[]; secrets: string[] }> {
  const { resources, lineage, screen, io } = env;
  // A file with no type, such as a log on disk, is there for the loop's own code.
  const typed = resources.attachments.filter(
    ({ mediaType }) => mediaType && !isPictureOrPdf(normalizeMediaType(mediaType)),
  );
  const isHidden = lineage.some(({ config }) => config.showAttachments === false);
  const texts = isHidden ? [] : typed.filter(({ mediaType = '' }) => isText(normalizeMediaType(mediaType)));
  const maxTokens = Math.floor(computeWindow(env) * Math.min(SHARE.one, SHARE.all / texts.length));
  const notes: AttachmentNote[] = [];
  const secrets: string[] = [];
  for (const attachment of typed) {
    const named = { kind: 'attachment', name: clip(screen.redact(attachment.name), MAX_NAME_CHARS) } as const;
    try {
      if (!texts.includes(attachment)) {
        notes.push(named);
        continue;
      }
      const head = await readHead(attachment, maxTokens * BYTES_PER_TOKEN);
      const said = redactSaid(head.text, screen.redact);
      const text = cutToTokens(said.text, maxTokens);
      secrets.push(...(said.secrets ?? []));
      notes.push({ ...named, text, ...((head.isCut || text !== said.text) && { isCut: true }) });
    } catch (thrown) {
      io.emit({ type: 'warning', message: `The file "${named.name}" can't be shown: ${toFailure(thrown).message}` });
      notes.push(named);
    }
  }
  return { notes: notes.filter((note) => !isInConversation(note, env)), secrets };
}

/**
 * Whether the prompt already has this attachment's text, from the earlier message whose files this one has inherited.
 */
function isInConversation({ name, text }: AttachmentNote, { resources, loop }: StageEnv): boolean {
  const view = resources.conversation?.view;
  const isSame = (note: Note): boolean => note.kind === 'attachment' && note.name === name && note.text === text;
  const works = view?.episodes.flatMap((episode) => [...episode.works.values()]) ?? [];
  return works.some((work) => work.loop === loop.name && work.turns[0]?.notes.some(isSame));
}

async function readHead(attachment: Attachment, maxBytes: number): Promise<{ text: string; isCut: boolean }> {
  const reader = attachment.open().getReader();
  const chunks: Uint8Array<ArrayBuffer>[] = [];
  let size = 0;
  while (size <= maxBytes) {
    const { value } = await reader.read();
    if (!value) break;
    chunks.push(value as Uint8Array<ArrayBuffer>);
    size += value.length;
  }
  await reader.cancel();
  const bytes = new Uint8Array(await new Blob(chunks).slice(0, maxBytes).arrayBuffer());
  const encoding = getBOMEncoding(bytes) ?? /charset="?([\w-]+)/i.exec(attachment.mediaType ?? '')?.[1] ?? 'utf-8';
  return { text: new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, '\n'), isCut: size > maxBytes };
}

/** Keeps the start, and ends it with a whole line if there is one. */
function cutToTokens(text: string, maxTokens: number): string {
  const tokens = estimateTokens(text);
  if (tokens <= maxTokens) return text;
  const start = text.slice(0, Math.floor((text.length * maxTokens * 0.98) / tokens));
  const lineEnd = start.lastIndexOf('\n');
  return cutToTokens(
    lineEnd > start.length / 2 ? start.slice(0, lineEnd) : start.replace(/[\ud800-\udbff]$/, ''),
    maxTokens,
  );
}
