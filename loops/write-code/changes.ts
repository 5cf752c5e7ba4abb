// What a call would make of the files. It is worked out from vars alone, so the approval and the write agree.
import * as v from 'valibot';
import { replaceOnce } from '../shared/replace-once.js';
import { fileAt, type OpenFile } from './open-files.js';
import type { Coding } from './setup.js';

export type Change = { readonly file: OpenFile; readonly code: string };

/** Without `old_text`, `new_text` is the whole file. */
export type Edit = { readonly path?: string; readonly old_text?: string; readonly new_text: string };

const FENCED = /^\s*(`{3,})[\w+#-]*\n([\s\S]*)\n\1\s*$/;

export const pathParam = v.optional(v.pipe(v.string(), v.description('The file, relative to the folder.')));

export const summaryParam = v.optional(
  v.pipe(v.string(), v.trim(), v.description("What all your changes do, in a sentence in the user's language.")),
);

/** One for each file that would differ. Throws a message for the model if an edit doesn't fit. */
export function changesOf(vars: Coding, edits: readonly Edit[]): Change[] {
  const changes = new Map<string, Change>();
  for (const { path, old_text, new_text } of edits) {
    const file = fileAt(vars, path);
    const before = changes.get(file.path)?.code ?? file.code;
    if (old_text && before === null)
      throw new Error(
        `Read ${file.path} with read_file first. If there is no such file yet, write it with write_code.`,
      );
    if (!old_text && file.glimpsed)
      throw new Error(`You have seen only some lines of ${file.path}. Edit those, or read it before you replace it.`);
    const code = old_text ? replaceOnce(before as string, old_text, new_text) : wholeFile(file, new_text);
    changes.set(file.path, { file, code });
  }
  return [...changes.values()].filter(({ file, code }) => code !== file.code);
}

/** Models put a fence around code even when told not to, and a block has no last line break. */
function wholeFile({ path, code: present }: OpenFile, written: string): string {
  const text = written.replaceAll('\r\n', '\n');
  const code = /\.(?:md|mdx|markdown)$/i.test(path) ? text : (FENCED.exec(text)?.[2] ?? text);
  if (present && code.trimEnd() === present.trimEnd()) return present;
  return code.endsWith('\n') ? code : `${code}\n`;
}
