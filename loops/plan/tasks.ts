import * as v from 'valibot';

const MAX_TASKS = 20;

/** Models number their tasks as often as they name them. */
const id = v.pipe(
  v.union([v.string(), v.number()]),
  v.transform<string | number, string>(String),
  v.trim(),
  v.nonEmpty(),
  v.maxLength(60),
);

const task = v.object({
  id,
  title: v.pipe(v.string(), v.trim(), v.nonEmpty(), v.maxLength(200)),
  description: v.pipe(v.string(), v.trim(), v.description('What to do, and how to tell that it is done.')),
  depends_on: v.optional(v.pipe(v.array(id), v.description('The ids of the tasks that must be done first.')), []),
  read_only: v.optional(v.pipe(v.boolean(), v.description('True if it changes no file.'))),
});

/**
 * One task in `plan`'s `vars.tasks`. `depends_on` has the ids of the tasks that must be done first, and `read_only` is
 * true if the task changes no file.
 */
export type Task = v.InferOutput<typeof task>;

/** What is wrong with the dependencies goes back to the model, like any other fault in its reply. */
export const taskList = v.object({
  tasks: v.pipe(
    v.array(task),
    v.minLength(1),
    v.maxLength(MAX_TASKS),
    v.rawCheck(({ dataset, addIssue }) => {
      const message = dataset.typed && dependencyProblem(dataset.value);
      if (message) addIssue({ message });
    }),
  ),
});

/** Each task after those that it depends on. Tasks in a cycle, or behind one, are left out. */
export function inOrder(tasks: readonly Task[]): Task[] {
  const placed = new Map<string, Task>();
  for (const _ of tasks) {
    const next = tasks.find((each) => !placed.has(each.id) && each.depends_on.every((other) => placed.has(other)));
    if (next) placed.set(next.id, next);
  }
  return [...placed.values()];
}

function dependencyProblem(tasks: readonly Task[]): string | undefined {
  const ids = tasks.map((each) => each.id);
  const repeated = ids.find((each, index) => ids.indexOf(each) < index);
  if (repeated) return `Two tasks have the id "${repeated}".`;
  const unknown = tasks.flatMap((each) => each.depends_on).find((other) => !ids.includes(other));
  if (unknown) return `"depends_on" names "${unknown}", which is not a task's id. The ids: ${ids.join(', ')}.`;
  const ordered = inOrder(tasks);
  const stuck = tasks.filter((each) => !ordered.includes(each)).map((each) => each.id);
  return stuck.length > 0
    ? `The dependencies form a cycle, so these could never start: ${stuck.join(', ')}.`
    : undefined;
}
