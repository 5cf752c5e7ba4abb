import { maskSecrets, op } from 'loopchart';
import * as v from 'valibot';
import { instruction, progress } from '../../prompts/plan.generated.js';
import { dirOption, outOptions } from '../shared/folder/options.js';
import { forgetIndex } from '../shared/knowledge/retrieve.js';
import { batchesAreNoSpin } from '../shared/spin.js';
import { checkOptions } from '../write-code/options.js';
import { directlyAnswerAction } from './actions/directly-answer.js';
import { finishAction } from './actions/finish.js';
import { recordFactsAction } from './actions/record-facts.js';
import { join } from './execute.js';
import { presentAnyway, salvage, savePlan } from './finalize.js';
import { gatheringActions, withheld } from './gathering.js';
import { init } from './init.js';
import { defineLoop } from './setup.js';
import { planTask } from './task-loop.js';

export const plan = defineLoop({
  name: 'plan',
  title: { en: 'Planning', zh: '任务规划' },
  description: {
    en: 'Gathers facts about a goal, then writes guidance and a list of tasks with their dependencies.',
    zh: '围绕目标收集事实，再写出指导文档和带依赖关系的任务列表。',
  },
  usage:
    'Use it when the user wants a plan, a roadmap or a goal broken into steps. ' +
    'Examples: "Plan the move from MySQL to Postgres", "Break this feature into tasks", "What are the steps to release 2.0?"',
  options: v.object({
    ...dirOption,
    ...outOptions,
    ...checkOptions,
    execute: v.optional(v.pipe(v.boolean(), v.description("Also run the plan's tasks, in dependency order."))),
  }),
  vars: { root: null, target: null, excerpts: [], gathering: [], facts: [], guidance: '', tasks: [], results: [] },
  instruction,
  redact: maskSecrets,
  reactive: progress,
  actions: [...gatheringActions, recordFactsAction, finishAction, directlyAnswerAction],
  children: [planTask],
  concurrency: 4,
  spin: batchesAreNoSpin,
  maxIterations: 10,
  verification: false,
  init,
  join,
  postIteration(ctx) {
    const without = withheld(ctx);
    return without && op.Continue({ without });
  },
  finalize: [forgetIndex, salvage, presentAnyway, savePlan],
  finalizeInForks: true,
});
