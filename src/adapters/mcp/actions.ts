import type { Tool } from '@modelcontextprotocol/client';
import { type Action, defineAction } from '../../define/action.js';
import { op } from '../../define/op.js';
import { clip } from '../../model/prompt/text.js';
import type { Link } from './link.js';
import { nameActions } from './names.js';
import { describeResult, extractFiles } from './result.js';

const CALL_TIMEOUT_MS = 300_000;
const MAX_DESCRIPTION_CHARS = 4_000;

export interface Toolset {
  readonly link: Link;
  readonly tools: readonly Tool[];
  readonly prefix?: string;
  readonly autoApprove?: boolean | readonly string[];
  readonly timeoutMs?: number;
}

/**
 * Makes an action of each tool. A server's hints can't be trusted, so they never skip an approval or allow a rerun. The
 * read-only hint only lets calls run side by side.
 */
export function buildActions(toolsets: readonly Toolset[]): Action[] {
  const all = toolsets.flatMap((toolset) => toolset.tools.map((tool) => ({ ...toolset, tool })));
  const names = nameActions(all.map(({ prefix, tool }) => (prefix ? [prefix, tool.name] : [tool.name])));
  return all.map(({ link, tool, autoApprove, timeoutMs = CALL_TIMEOUT_MS }, index) =>
    defineAction({
      name: names[index] as string,
      description: clip(tool.description || tool.name, MAX_DESCRIPTION_CHARS),
      params: tool.inputSchema,
      approval: !(autoApprove === true || (Array.isArray(autoApprove) && autoApprove.includes(tool.name))),
      parallel: tool.annotations?.readOnlyHint === true,
      timeoutMs,
      async handle(ctx) {
        const result = await link.call(tool, ctx);
        if (result.isError) throw new Error(describeResult(result));
        return op.Continue({ feedback: describeResult(result), files: extractFiles(result, names[index] as string) });
      },
    }),
  );
}
