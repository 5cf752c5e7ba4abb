import { type Action, defineTool } from 'loopchart';
import * as v from 'valibot';
import { readLines } from '../shared/text.js';

const PAGE_CHARS = 8_000;

const count = v.pipe(v.number(), v.integer(), v.minValue(1));

export const readAttachmentAction: Action = defineTool({
  name: 'read_attachment',
  description: 'Read a text file that the user attached, a page at a time.',
  params: v.object({
    file: v.pipe(v.optional(count, 1), v.description('Its number in the list of attachments.')),
    page: v.optional(count, 1),
  }),
  idempotent: true,
  onDemand: true,
  verify: ({ params, attachments }) =>
    params.file > attachments.length ? `"file" is a number from 1 to ${attachments.length}.` : undefined,
  async execute({ file, page }, { attachments, signal }) {
    const attachment = attachments[file - 1];
    if (!attachment) throw new Error('That attachment is gone.');
    let toSkip = (page - 1) * PAGE_CHARS;
    let text = '';
    let seen = 0;
    for await (const lines of readLines(attachment, { signal })) {
      for (const line of lines) {
        // The pieces of a long line overlap.
        const fresh =
          line.offset > 0 ? line.text.slice(seen - line.offset) : `${line.number > 1 ? '\n' : ''}${line.text}`;
        seen = line.offset + line.text.length;
        text += fresh.slice(toSkip);
        toSkip = Math.max(0, toSkip - fresh.length);
        if (text.length > PAGE_CHARS) return `[Page ${page}. The file goes on.]\n${text.slice(0, PAGE_CHARS)}`;
      }
    }
    return text ? `[Page ${page}, the last.]\n${text}` : `The file has no text on page ${page}.`;
  },
});
