import { quoteExcerpts } from '../shared/folder/excerpts.js';
import { codeSpan, inertMarkdown, inertText } from '../shared/markdown.js';
import type { Planning } from './setup.js';
import type { Task } from './tasks.js';

/** The plan as inert Markdown, or as much of it as there is. */
export function planDocument({ guidance, tasks, facts, results, excerpts }: Planning): string {
  const factList = facts.length > 0 && `## Facts\n\n${facts.map((fact) => inertMarkdown(`- ${fact}`)).join('\n')}`;
  if (tasks.length === 0) return ['No plan was drawn up.', factList || quoteExcerpts(excerpts)].join('\n\n');

  const outcomes = tasks.map(({ id, title }) => {
    const result = results.find((each) => each.id === id);
    const state = result ? (result.done ? 'done' : 'not done') : 'not run';
    return `### ${inertText(title)} (${state})\n\n${inertMarkdown(result?.answer ?? '')}`.trim();
  });
  return [
    '# Plan',
    inertMarkdown(guidance),
    `## Tasks\n\n${tasks.map(taskLine).join('\n')}`,
    factList,
    results.length > 0 && ['## Results', ...outcomes].join('\n\n'),
  ]
    .filter(Boolean)
    .join('\n\n');
}

function taskLine({ id, title, description, depends_on }: Task): string {
  const after = depends_on.length > 0 ? ` (after ${depends_on.map(codeSpan).join(', ')})` : '';
  return inertMarkdown(`- ${codeSpan(id)} **${title}**${after}: ${description}`.replace(/\s+/g, ' '));
}
