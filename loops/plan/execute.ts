// Runs the tasks in waves: each `join` spawns those whose dependencies are done.
import { clip, type JoinCtx, type LoopCtx, type Op, op, render } from 'loopchart';
import { taskBrief } from '../../prompts/plan.generated.js';
import { planAnswer } from './document.js';
import { draft } from './draft.js';
import type { Planning, PlanOptions } from './setup.js';
import { planTask } from './task-loop.js';
import type { Task } from './tasks.js';

type Context = LoopCtx<Planning, unknown, PlanOptions>;

const MAX_GUIDANCE_LENGTH = 3_000;
/** Shared among the results that a task is given. */
const MAX_HANDED_ON_LENGTH = 8_000;

/** Ends the gathering: draws up the plan, and starts on it if that was asked for. */
export async function drawUp(ctx: Context, facts: string[]): Promise<Op<Planning>> {
  const gathered = { ...ctx.vars, facts };
  try {
    const vars = { ...gathered, ...(await draft({ ...ctx, vars: gathered })) };
    return ctx.options.execute ? advance(ctx, vars) : op.Exit({ vars, answer: planAnswer(vars) });
  } catch (error) {
    return op.Fail(error, { vars: { facts } });
  }
}

export function join(ctx: JoinCtx<Planning, unknown, PlanOptions>): Op<Planning> {
  return advance(ctx, { ...ctx.vars, results: resultsWith(ctx.vars, ctx.children) });
}

/** Adds the results of the wave that was under way. A child that only reached its limit has not done its task. */
export function resultsWith(vars: Planning, children: JoinCtx['children']): Planning['results'] {
  const ended = ready(vars).flatMap(({ id }, index) => {
    const child = children[index];
    if (!child) return [];
    const done = child.status === 'completed' && child.reason === 'exit';
    return { id, done, answer: child.answer ?? child.error?.message ?? '' };
  });
  return [...vars.results, ...ended];
}

function advance({ input, redact, options: { check, checkTimeout } }: Context, vars: Planning): Op<Planning> {
  // Tasks that change files would fail each other's checks, so they go one at a time.
  const wave = ready(vars)
    .slice(0, check ? 1 : undefined)
    .map((task) => ({
      // By name, so that `plan.with({ children })` can put another loop in its place.
      loop: planTask.name,
      input: briefFor(task, redact(input), vars),
      vars: {
        root: vars.root,
        gathering: vars.gathering,
        ...(check && { coding: { check, checkTimeout }, changesFiles: !task.read_only }),
      },
    }));
  if (wave.length > 0) return op.Spawn(wave, { vars });

  const open = vars.tasks.filter(({ id }) => !isDone(id, vars)).map(({ id }) => id);
  const ending = { vars, answer: planAnswer(vars) };
  return open.length > 0 ? op.Fail(`These tasks were not done: ${open.join(', ')}.`, ending) : op.Exit(ending);
}

function ready(vars: Planning): Task[] {
  return vars.tasks.filter(
    ({ id, depends_on }) =>
      !vars.results.some((result) => result.id === id) && depends_on.every((other) => isDone(other, vars)),
  );
}

function isDone(id: string, { results }: Planning): boolean {
  return results.some((result) => result.id === id && result.done);
}

function briefFor(task: Task, goal: string, { guidance, facts, results }: Planning): string {
  const earlier = results
    .filter(({ id }) => task.depends_on.includes(id))
    .map(({ id, answer }) => ({ id, answer: clip(answer, Math.floor(MAX_HANDED_ON_LENGTH / task.depends_on.length)) }));
  return render(taskBrief, { task, goal, facts, guidance: clip(guidance, MAX_GUIDANCE_LENGTH), earlier }).trim();
}
