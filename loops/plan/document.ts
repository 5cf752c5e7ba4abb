import { clip } from 'loopchart';
import { quoteExcerpts } from '../shared/folder/excerpts.js';
import { codeSpan, inertMarkdown, inertText } from '../shared/markdown.js';
import { paragraphs } from '../shared/wording.js';
import type { Planning } from './setup.js';
import type { Task } from './tasks.js';

const MAX_SHOWN_RESULTS = 8_000;

/** What came of the tasks, if any were run. Else the plan, or as much of it as there is. It is inert Markdown. */
export function planAnswer(vars: Planning): string {
  const { tasks, results, excerpts } = vars;
  if (tasks.length === 0) return paragraphs('No plan was drawn up.', factList(vars) || quoteExcerpts(excerpts));
  if (results.length === 0) return thePlan(vars);

  const isBuiltOn = (id: string): boolean =>
    tasks.some((task) => task.depends_on.includes(id) && stateOf(task, vars) === 'done');
  // What went wrong comes first. A result that a later one builds on is only in the appendix, unless it changed files.
  const shown = results
    .filter(({ id, answer }) => !isBuiltOn(id) || answer.includes('```diff\n'))
    .sort((a, b) => Number(a.done) - Number(b.done));
  const texts = shown.map(({ id, done, answer }) => {
    const task = tasks.find((each) => each.id === id) as Task;
    const text = inertMarkdown(clip(answer, Math.floor(MAX_SHOWN_RESULTS / shown.length)));
    return shown.length === 1 && done ? text : paragraphs(headingOf(task, vars), text);
  });
  return paragraphs(...texts, tasks.map((task) => `- ${inertText(task.title)} (${stateOf(task, vars)})`).join('\n'));
}

/** All that the answer leaves out. */
export function planAppendix(vars: Planning): string {
  const { tasks, results } = vars;
  if (results.length === 0) return tasks.length > 0 ? factList(vars) : '';
  const outcomes = tasks.flatMap((task) => [
    headingOf(task, vars),
    inertMarkdown(results.find(({ id }) => id === task.id)?.answer ?? ''),
  ]);
  return paragraphs(thePlan(vars), factList(vars), '## Results', ...outcomes);
}

function thePlan({ guidance, tasks }: Planning): string {
  return paragraphs('# Plan', inertMarkdown(guidance), '## Tasks', tasks.map(taskLine).join('\n'));
}

function factList({ facts }: Planning): string {
  return facts.length > 0 ? `## Facts\n\n${facts.map((fact) => inertMarkdown(`- ${fact}`)).join('\n')}` : '';
}

function stateOf({ id }: Task, { results }: Planning): string {
  const result = results.find((each) => each.id === id);
  return result ? (result.done ? 'done' : 'not done') : 'not run';
}

function headingOf(task: Task, vars: Planning): string {
  return `### ${inertText(task.title)} (${stateOf(task, vars)})`;
}

function taskLine({ id, title, description, depends_on }: Task): string {
  const after = depends_on.length > 0 ? ` (after ${depends_on.map(codeSpan).join(', ')})` : '';
  return inertMarkdown(`- ${codeSpan(id)} **${title}**${after}: ${description}`.replace(/\s+/g, ' '));
}
