import { type JoinCtx, type Op, op, render, setupLoop } from 'loopchart';
import * as v from 'valibot';
import { taskInstruction, writeResult } from '../../prompts/plan.generated.js';
import { conclude } from '../shared/conclude.js';
import { quoteExcerpts } from '../shared/folder/excerpts.js';
import type { FolderVars } from '../shared/folder/files.js';
import { forgetIndex } from '../shared/knowledge/retrieve.js';
import { inertMarkdown } from '../shared/markdown.js';
import { batchesAreNoSpin } from '../shared/spin.js';
import { writeCode } from '../write-code/index.js';
import { gatheringActions } from './gathering.js';

interface TaskVars extends FolderVars {
  gathering: string[];
  /** With these, the task may change files. */
  coding: { check: string; checkTimeout?: number } | null;
  /** The plan says that it will, so the task goes straight to `write_code`. */
  changesFiles: boolean;
}

const { defineAction, defineLoop } = setupLoop<{ vars: TaskVars }>();

const text = v.pipe(v.string(), v.trim(), v.nonEmpty());

const directlyAnswerAction = defineAction({
  name: 'directly_answer',
  description: 'End with the result of the task.',
  params: v.object({ answer_payload: v.pipe(text, v.description('The result itself, in Markdown.')) }),
  tags: { FINAL_ANSWER: { param: 'answer_payload' } },
  idempotent: true,
  handle: ({ params }) => op.Exit({ answer: inertMarkdown(params.answer_payload) }),
});

const cannotDoAction = defineAction({
  name: 'cannot_do',
  description: 'End because the task needs something that you lack.',
  params: v.object({ reason: text }),
  idempotent: true,
  handle: ({ params }) => op.Fail(params.reason, { answer: inertMarkdown(params.reason) }),
});

function handOver(input: string, { root, coding }: TaskVars): Op<TaskVars> {
  return op.Spawn({ loop: writeCode, input, options: { dir: root, ...coding } });
}

/** The verdict of `write_code` is the task's, whatever a model would say of it. */
function join(ctx: JoinCtx<TaskVars>): Op<TaskVars> {
  const { status, answer, error } = ctx.child(writeCode);
  return status === 'completed' ? op.Exit({ answer }) : op.Fail(error ?? 'The change was cancelled.', { answer });
}

/** For a task that turns out to need a change after all. */
const writeCodeAction = defineAction({
  name: writeCode.name,
  description: 'Have all the changes to files that the task needs made and checked. This ends the task.',
  params: v.object({ input: v.pipe(text, v.description('What to change. It is given your task too.')) }),
  onDemand: true,
  idempotent: true,
  handle: ({ params, input, vars }) => handOver(`${params.input}\n\n${input}`, vars),
});

/** Does one task of a plan. */
export const planTask = defineLoop({
  name: 'plan_task',
  hidden: true,
  vars: { root: null, excerpts: [], gathering: [], coding: null, changesFiles: false },
  instruction: taskInstruction,
  actions: [...gatheringActions, writeCodeAction, directlyAnswerAction, cannotDoAction],
  children: [writeCode],
  spin: batchesAreNoSpin,
  maxIterations: 12,
  init: ({ input, vars }) =>
    vars.changesFiles
      ? handOver(input, vars)
      : op.Continue({ load: [...vars.gathering, ...(vars.coding ? [writeCodeAction.name] : [])] }),
  join,
  finalize: [
    forgetIndex,
    conclude<FolderVars>({
      artifact: 'task.md',
      forge: ({ input, vars }) => ({
        name: 'write_result',
        prompt: render(writeResult, {}),
        data: { task: input, excerpts: vars.excerpts },
      }),
      plain: ({ vars }) => quoteExcerpts(vars.excerpts),
    }),
  ],
  finalizeInForks: true,
});
