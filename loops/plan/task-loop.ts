import { op, render, setupLoop } from 'loopchart';
import * as v from 'valibot';
import { taskInstruction, writeResult } from '../../prompts/plan.generated.js';
import { conclude } from '../shared/conclude.js';
import { quoteExcerpts } from '../shared/folder/excerpts.js';
import type { FolderVars } from '../shared/folder/files.js';
import { forgetIndex } from '../shared/knowledge/retrieve.js';
import { inertMarkdown } from '../shared/markdown.js';
import { gatheringActions } from './gathering.js';

const { defineAction, defineLoop } = setupLoop<{ vars: FolderVars & { gathering: string[] } }>();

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

/** Does one task of a plan. */
export const planTask = defineLoop({
  name: 'plan_task',
  hidden: true,
  vars: { root: null, excerpts: [], gathering: [] },
  instruction: taskInstruction,
  actions: [...gatheringActions, directlyAnswerAction, cannotDoAction],
  maxIterations: 12,
  init: ({ vars }) => op.Continue({ load: vars.gathering }),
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
});
