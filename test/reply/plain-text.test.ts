import { ANSWER_NODE, THOUGHT_NODE } from 'loopchart';
import { expect, test } from 'vitest';
import { problems } from '../../src/model/reply/problems.js';
import { loopWith, noting, play, shown } from '../engine/harness.js';

const under = (turns, chunkSize = 1) => play(loopWith(), turns, { script: { protocol: 'tools', chunkSize } });
const deltasOf = (events, node) =>
  events.of('stream.delta').flatMap(({ nodeId, text }) => (nodeId === node ? text : []));
const fence = (language, code) => `\`\`\`${language}\n${code}\n\`\`\``;
const CALL = '{"name": "note", "arguments": {"text": "a"}}';

test('plain text streams as the answer, token by token and once', async () => {
  const { events, result } = await under(['\n<think>Hm.</think>\nAll clear.\n']);
  expect(result.answer).toBe('All clear.');
  expect(deltasOf(events, ANSWER_NODE)).toEqual(['A', 'l', 'l', ' c', 'l', 'e', 'a', 'r', '.']);
  expect([events.of('stream.discard'), deltasOf(events, THOUGHT_NODE)]).toEqual([[], []]);
});

test('text that a call follows is taken back, and becomes the thought', async () => {
  const { events } = await under([{ ...noting('a'), thought: 'Noting.' }, 'Done.']);
  expect([shown(events, ANSWER_NODE), shown(events, THOUGHT_NODE)]).toEqual([['Done.'], ['Noting.']]);
  const types = events.map(({ type }) => type);
  expect(types.indexOf('stream.discard')).toBeLessThan(types.indexOf('model.call'));
});

test.each([
  'Nothing is broken.</think>All clear.',
  'Nothing is broken </think>\n\nAll clear.',
  '<thought>Hm.</thought>All clear.',
  '[THINK]Hm.[/THINK]All clear.',
  `<think>Maybe ${CALL}</think>All clear.`,
  '<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>All clear.<|return|>',
  '<|RESULT_{{nonce}}|>\nAll clear.\n<|RESULT_END_{{nonce}}|>',
  '<|FINAL_ANSWER_{{nonce}}|>\nAll clear.\n<|FINAL_ANSWER_END_{{nonce}}|>',
])('%j answers "All clear."', async (text) => {
  for (const size of [1, 5, 1e6]) {
    const { events, result } = await under([text], size);
    expect([result.answer, shown(events, ANSWER_NODE)]).toEqual(['All clear.', ['All clear.']]);
  }
});

test.each([
  `Let me see.\n<tool_call>\n${CALL}\n</tool_call>\nOne moment.`,
  '<tool_call>{"name": "no_such_tool", "arguments": {}}</tool_call>',
  '<tool_call>note\n<arg_key>text</arg_key>\n<arg_value>a</arg_value>\n</tool_call>',
  'Noting.\n\n<function=note>\n<parameter=text>\na\n</parameter>\n</function>',
  'Noting.[TOOL_CALLS]note[ARGS]{"text": "a"}',
  '{"parameters": {"text": "a"}, "type": "function", "name": "note"}',
  '{"name": "ping"}',
  '{"@action": "ping"}',
  `I am calling it now:\n${fence('json', CALL)}\nOne moment.`,
  fence('tool_code', 'print(default_api.note(text="a"))'),
  '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>note<｜tool▁sep｜>{"text": "a"}<｜tool▁call▁end｜>',
  '<|tool_calls_section_begin|><|tool_call_begin|>functions.note:0<|tool_call_argument_begin|>{"text": "a"}',
  '<|channel|>commentary to=functions.note <|constrain|>json<|message|>{"text":"a"}<|call|>',
  '<minimax:tool_call>\n<invoke name="note">\n<parameter name="text">a</parameter>\n</invoke>',
  'Sure. [note(text="a"), ping()]',
  'Checking.\nping()',
  'Thought: note it.\nAction: note\nAction Input: {"text": "a"}',
])('%j is a call, not an answer', async (text) => {
  const { events, model } = await under([text, 'Done.'], 3);
  expect(shown(events, ANSWER_NODE)).toEqual(['Done.']);
  expect(model.prompts[1]).toContain(problems.writtenCall);
});

test.each([
  'Calls go between `<tool_call>` and `</tool_call>`, or after `[TOOL_CALLS]`. Reasoning ends at `</think>`.',
  'Calls go between <tool_call> and </tool_call> tags, and reasoning between <think> and </think>.',
  'Reasoning ends at </think>, and a <|channel|> starts a message.',
  `Like this:\n\n${fence('xml', '<think>\n</think>\n<tool_call>\n<function=forecast>\n</function>\n</tool_call>')}\n\nSee?`,
  `A call would look like this:\n${fence('json', CALL)}`,
  'I used `note(text="a")` and the ping (twice).',
  `Here is the script:\n${fence('python', 'ping()')}`,
  '{"name": "ping", "version": "2.1.0"}',
  '{"name": "note", "parameters": {"type": "object", "properties": {}}}',
])('%j is an answer', async (text) => {
  for (const size of [1, 1e6]) expect((await under([text], size)).result.answer).toBe(text);
});

test.each([' ', '`', '`a', '```\n', '<', '[a', '\na(', '"name":', '$a\\n'])('reads 400 KB of %j', async (unit) => {
  const text = `x${unit.repeat(400_000 / unit.length)}x`;
  expect((await under([text], 4096)).result.answer === text).toBe(true);
});

test('a call that is written as text is never shown', async () => {
  const { events } = await under(['Noting.\n<tool_call>\n{"name": "ping"}\n</tool_call>', 'Done.']);
  expect(deltasOf(events, ANSWER_NODE).join('')).toBe('Noting.Done.');
});
