import { type Attachment, type LoopCtx, Secrets } from 'loopchart';
import { readText } from '../text.js';
import type { Excerpt } from './excerpts.js';
import { type Listing, openFolder } from './folder.js';
import { holdsPrivateKey } from './secrets.js';

/** The vars that the file actions need of a loop. */
export interface FolderVars {
  /** The real path of the `dir` option. */
  root: string | null;
  /** The latest things that the model has read. */
  excerpts: Excerpt[];
}

export interface TextFile {
  readonly path: string;
  /** With their secrets masked. */
  readonly lines: readonly string[];
  /** False if no line passes the test. That is quicker to tell than to mask them. */
  mayHave(test: (line: string) => boolean): boolean;
  /** In characters. */
  readonly length: number;
  /** The file goes on past `MAX_FILE_LENGTH`. */
  readonly truncated: boolean;
}

/** All that a run may read: its attachments, and its folder. Errors are written for the model. */
export interface Files {
  list(path?: string): Promise<Listing>;
  read(path: string): Promise<TextFile>;
  /** Nothing for a file that can't be read, such as a binary one. */
  tryRead(path: string): Promise<TextFile | undefined>;
}

const MAX_FILE_LENGTH = 4_000_000;

export type FileAccess = Pick<LoopCtx<Pick<FolderVars, 'root'>>, 'vars' | 'attachments' | 'signal'>;

export function filesOf({ vars, attachments, signal }: FileAccess): Files {
  const folder = vars.root === null ? undefined : openFolder(vars.root, signal);
  const attached = byPath(attachments, folder ? 'attached/' : '');

  async function read(path: string): Promise<TextFile> {
    const attachment = attached.get(path);
    const source = attachment ?? (await folder?.file(path));
    if (!source) throw new Error(`${path} does not exist.`);
    const { text, truncated } = await readText(source, { maxLength: MAX_FILE_LENGTH, signal });
    if (holdsPrivateKey(text)) throw new Error(`${path} holds a private key, so it is off limits.`);
    const name = attachment ? path : source.name;
    let lines: string[] | undefined;
    return {
      path: name,
      get lines(): string[] {
        lines ??= linesOf(maskFile(name, text));
        return lines;
      },
      mayHave: (test) => linesOf(text).some(test),
      length: text.length,
      truncated,
    };
  }

  return {
    read,
    tryRead: (path) => read(path).catch(() => void signal.throwIfAborted()),
    async list(path = '.') {
      if (attached.has(path)) return { paths: [path], partial: false };
      const { paths = [], partial = false } = (await folder?.list(path)) ?? {};
      return { paths: [...(path === '.' ? attached.keys() : []), ...paths], partial };
    },
  };
}

/** A file's text as a model may see it. */
export function maskFile(file: string, text: string): string {
  return new Secrets().learn(text, { file }).mask(text, { file });
}

export function linesOf(text: string): string[] {
  const lines = text.split(text.includes('\n') ? /\r?\n/ : '\r');
  return lines.at(-1) === '' ? lines.slice(0, -1) : lines;
}

/** Two attachments may have one name, as two READMEs do. */
function byPath(attachments: readonly Attachment[], prefix: string): Map<string, Attachment> {
  const named = new Map<string, Attachment>();
  for (const [index, attachment] of attachments.entries()) {
    const path = prefix + attachment.name;
    named.set(named.has(path) ? `${prefix}${index + 1}/${attachment.name}` : path, attachment);
  }
  return named;
}
