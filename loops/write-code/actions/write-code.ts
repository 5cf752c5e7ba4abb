import * as v from 'valibot';
import { approvalOf, type Context, codeProblem, writeAndCheck } from '../revision.js';
import { defineAction } from '../setup.js';

const FENCED = /^\s*(`{3,})[\w+#-]*\n([\s\S]*)\n\1\s*$/;

export const writeCodeAction = defineAction({
  name: 'write_code',
  description: 'Write the whole file, and run the check on it.',
  params: v.object({ code: v.pipe(v.string(), v.description('All of the file, with no code fence around it.')) }),
  tags: { CODE: { param: 'code' } },
  verify: (ctx) => codeProblem(wholeFile(ctx, ctx.params.code)),
  approval: ({ code }, ctx) => approvalOf(ctx, wholeFile(ctx, code)),
  handle: (ctx) => writeAndCheck(ctx, wholeFile(ctx, ctx.params.code)),
});

/** Models put a fence around code even when told not to, and a block has no last line break. */
export function wholeFile({ vars }: Context, written: string): string {
  const text = written.replaceAll('\r\n', '\n');
  const code = /\.(?:md|mdx|markdown)$/i.test(vars.target?.path ?? '') ? text : (FENCED.exec(text)?.[2] ?? text);
  return code.endsWith('\n') ? code : `${code}\n`;
}
