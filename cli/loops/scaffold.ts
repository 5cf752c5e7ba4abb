/** The files of a new loop. They are `.mjs`, which every supported Node runs as it is, in any kind of package. */
export function scaffold(name: string): Record<string, string> {
  return {
    'index.mjs': `import { readFileSync } from 'node:fs';
import { defineLoop } from 'loopchart';
import { note } from './actions/note.mjs';

const prompt = (name) => readFileSync(new URL(\`./prompts/\${name}.njk\`, import.meta.url), 'utf8');

export default defineLoop({
  name: '${name}',
  description: 'Records the facts in a text, then sums them up.',
  usage: 'Use it to pick the facts out of a text. Example: "What does this note say?"',
  vars: { facts: [] },
  // Rendered once.
  instruction: prompt('instruction'),
  // Rendered every turn.
  reactive: prompt('reactive'),
  actions: [note],
  maxIterations: 20,
});
`,
    'actions/note.mjs': `import { defineAction, op } from 'loopchart';
import * as v from 'valibot';

export const note = defineAction({
  name: 'note',
  description: 'Record one fact.',
  params: v.object({ text: v.pipe(v.string(), v.nonEmpty(), v.description('The fact, in one sentence.')) }),
  // A message from here makes the model choose again.
  verify: ({ params, vars }) => (vars.facts.includes(params.text) ? 'That fact is recorded already.' : undefined),
  handle: ({ params, vars }) => op.Continue({ vars: { facts: [...vars.facts, params.text] }, feedback: 'Recorded.' }),
});
`,
    'prompts/instruction.njk': `Record each fact in the user's text with the note action, one fact at a time.
When all are recorded, answer with a short summary of them.
`,
    'prompts/reactive.njk': `{% if vars.facts.length %}
Recorded so far:
{% for fact in vars.facts %}
- {{ fact }}
{% endfor %}
{% else %}
Nothing is recorded yet.
{% endif %}
`,
    'loop.test.mjs': `import assert from 'node:assert/strict';
import { createRuntime } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import loop from './index.mjs';

// Runs under \`node --test\`, and under vitest if your project has it.
const { test } = await import(process.env.VITEST ? 'vitest' : 'node:test');

test('records each fact once, then answers', async () => {
  const model = scriptedModel([
    { action: 'note', params: { text: 'Ada has two cats.' } },
    { action: 'note', params: { text: 'Ada has two cats.' } },
    { answer: 'Ada keeps cats.' },
  ]);

  const result = await createRuntime({ model }).run(loop, 'Ada has two cats.').result;

  model.assertDone();
  assert.equal(result.status, 'completed');
  assert.equal(result.answer, 'Ada keeps cats.');
  assert.deepEqual(result.vars.facts, ['Ada has two cats.']);
  assert.match(model.prompts[1], /- Ada has two cats\\./);
  assert.match(model.prompts[2], /recorded already/);
});
`,
  };
}
