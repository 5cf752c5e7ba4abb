import type { Action, JsonObject, Schema, Tag } from 'loopchart';
import { op } from 'loopchart';
import * as v from 'valibot';
import { diffOfRun } from '../answer.js';
import { changesOf, type Edit, pathParam, summaryParam } from '../changes.js';
import { approvalOf, changesProblem, writeAndCheck } from '../revision.js';
import { type CodeOptions, type Coding, defineAction } from '../setup.js';

interface Revision<Params> {
  readonly name: string;
  readonly description: string;
  readonly params: Schema<Params>;
  readonly tags?: Readonly<Record<string, Tag>>;
  readonly onDemand?: boolean;
  edits(params: Params): readonly Edit[];
}

const UNCHANGED = 'That changes nothing, so nothing was written and the check was not run. To run it, use run_check.';

/** By action, the edits that its params mean. */
export const editsOf = new Map<string, (params: JsonObject) => readonly Edit[]>();

function defineRevision<Params extends { summary?: string }>({
  edits,
  ...config
}: Revision<Params>): Action<Coding, unknown, CodeOptions> {
  editsOf.set(config.name, (params) => edits(params as Params));
  return defineAction<Params>({
    ...config,
    verify: (ctx) => changesProblem(ctx, changesOf(ctx.vars, edits(ctx.params))),
    approval(params, ctx) {
      const changes = changesOf(ctx.vars, edits(params));
      return changes.length > 0 && approvalOf(ctx, changes);
    },
    shownByApproval: ['path', 'code', 'old_text', 'new_text', 'edits'],
    handle(ctx) {
      const changes = changesOf(ctx.vars, edits(ctx.params));
      return changes.length > 0
        ? writeAndCheck(ctx, changes, ctx.params.summary)
        : op.Continue({ feedback: UNCHANGED });
    },
  });
}

const oldText = v.pipe(
  v.string(),
  v.nonEmpty(),
  v.description('The exact text to replace. It must stand in the file once.'),
);

export const writeCodeAction = defineRevision({
  name: 'write_code',
  description: 'Write a whole file, and run the check.',
  params: v.object({
    path: pathParam,
    summary: summaryParam,
    code: v.pipe(v.string(), v.description('All of the file, with no code fence around it.')),
  }),
  tags: { CODE: { param: 'code' } },
  edits: ({ path, code }) => [{ path, new_text: code }],
});

export const editCodeAction = defineRevision({
  name: 'edit_code',
  description: 'Replace one piece of a file, and run the check.',
  params: v.object({ path: pathParam, old_text: oldText, new_text: v.string(), summary: summaryParam }),
  edits: (edit) => [edit],
});

export const editFilesAction = defineRevision({
  name: 'edit_files',
  description:
    'Make several edits, in one file or many, and run the check once. Without old_text, new_text is a whole file.',
  params: v.object({
    edits: v.pipe(
      v.array(v.object({ path: v.string(), old_text: v.optional(oldText), new_text: v.string() })),
      v.minLength(1),
    ),
    summary: summaryParam,
  }),
  onDemand: true,
  edits: ({ edits }) => edits,
});

export const runCheckAction = defineAction({
  name: 'run_check',
  description: 'Run the check on the files as they are.',
  verify: ({ vars }) =>
    vars.target && vars.code === null ? 'There is no file yet. Write it with write_code.' : undefined,
  // Until the run changes a file, this is the user's own command on the user's own code.
  approval: (_, ctx) => diffOfRun(ctx.vars) !== '' && approvalOf(ctx, []),
  handle: (ctx) => writeAndCheck(ctx, []),
});
