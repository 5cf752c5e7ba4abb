import { type Action, defineTool, maskSecrets } from 'loopchart';
import * as v from 'valibot';
import { linesOf } from '../shared/folder/files.js';
import { readText } from '../shared/text.js';

const PAGE_CHARS = 8_000;
const MAX_PAGES = 1_000;
/** Read past the page, since a secret may be named only after it is echoed. */
const LOOK_AHEAD_CHARS = 2_000_000;
/** In any other file, such as source code, only what is clearly a secret is masked. */
const MAY_BE_TRAFFIC = /(?:^[^.]*|\.(?:har|jsonl?|txt|log|http|csv))(?:\.\d+)?(?:\.gz)?$/i;
/** A loop's own `redact` is written for people's words, so it covers these too. */
const PROSE = /\.(?:md|markdown|rst|tsv|eml|html?)$/i;

const count = v.pipe(v.number(), v.integer(), v.minValue(1));

export const readAttachmentAction: Action = defineTool({
  name: 'read_attachment',
  description: 'Read a text file that the user attached, a page at a time.',
  params: v.object({
    file: v.pipe(v.optional(count, 1), v.description('Its number in the list of attachments.')),
    page: v.optional(v.pipe(count, v.maxValue(MAX_PAGES)), 1),
  }),
  idempotent: true,
  parallel: true,
  onDemand: true,
  verify: ({ params, attachments }) =>
    params.file > attachments.length ? `"file" is a number from 1 to ${attachments.length}.` : undefined,
  async execute({ file, page }, { attachments, signal, redact }) {
    const attachment = attachments[file - 1];
    if (!attachment) throw new Error('That attachment is gone.');
    const { text: start } = await readText(attachment, { maxLength: page * PAGE_CHARS + LOOK_AHEAD_CHARS, signal });
    const whole = linesOf(start).join('\n');
    const masked = MAY_BE_TRAFFIC.test(attachment.name) ? redact(whole) : maskSecrets(whole, { file: attachment.name });
    const text = PROSE.test(attachment.name) ? redact(masked) : masked;
    const shown = text.slice((page - 1) * PAGE_CHARS, page * PAGE_CHARS);
    if (!shown) return `The file has no text on page ${page}.`;
    return `${text.length > page * PAGE_CHARS ? `[Page ${page}. The file goes on.]` : `[Page ${page}, the last.]`}\n${shown}`;
  },
});
