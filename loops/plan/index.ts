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

/**
 * The `plan` loop, which turns a goal into guidance and a task list, and can run the tasks. Its options are `dir`,
 * `out`, `overwrite`, `execute`, `check` and `checkTimeout`.
 *
 * The model has 10 turns to look through the files, if there are any, and to record facts in a `FACTS` block. In its
 * last turn it can only record or finish. Two forge calls then write the guidance and up to 20 tasks. A list with a
 * repeated id, an unknown dependency or a cycle is rejected. If the run reaches a limit, its answer is the plan, or
 * else the facts.
 *
 * With `execute`, each task runs as a child named `plan_task`:
 *
 * - The tasks run in waves, four at a time. A child's input is its task, the goal, the guidance, the facts and the
 *   results that it depends on.
 * - With `check`, they run one at a time, and each goes straight to `write_code` unless it is marked `read_only`.
 * - A task that isn't done holds back only those that depend on it, and fails the run.
 * - `vars.results` has `{ id, done, answer }` for each task.
 * - The answer says what went wrong, which files changed, and what the last tasks returned. The artifact `plan.md` and
 *   the `out` file also have everything else.
 *
 * Its source is an example of `without` in the last turn, of a forge call with its own checks, and of a `join` that
 * spawns again.
 */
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
