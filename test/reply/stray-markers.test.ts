import fc from 'fast-check';
import { ANSWER_NODE, createRuntime, defineAction, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { MarkerFilter, withoutMarkers } from '../../src/model/reply/stray-markers.js';
import { loopWith } from '../engine/harness.js';
import { chunks, NONCE } from './parse.js';

const MARKED = [
  '<|FINAL_ANSWER_{{nonce}}|>\nIn Lyon.\n<|FINAL_ANSWER_END_{{nonce}}|>',
  '|FINAL_ANSWER_{{nonce}}|\nIn Lyon.\n|FINAL_ANSWER_END_{{nonce}}|',
  '|FINAL_ANSWER_{{nonce}}| In Lyon.',
  '<FINAL_ANSWER_{{nonce}}>In Lyon.</FINAL_ANSWER_{{nonce}}>',
  '< |RESULT_{{nonce}}|>\r\nIn Lyon.\r\n< |RESULT_END_{{nonce}}|>',
  'FINAL_ANSWER_{{nonce}}|>In Lyon.<|/FINAL_ANSWER_{{nonce}}',
  'In <|result_{{nonce}}|>Lyon.',
  'In Lyon.\nFINAL_ANSWER_END_{{nonce}}',
  '|FINAL_ANSWER_wrong123|\nIn Lyon.<|FINAL_ANSWER_END_wrong123|>',
  '<|FINAL_ANSWER|>In Lyon.\n<|RESULT_END|>',
  '<|USER_QUERY_{{nonce}}|>\n<|RESULT_{{nonce}}|>\nIn Lyon.\n<|FINAL_ANS',
];

describe.each(['text', 'tools', 'schema', 'plain text'])('under %s', (form) => {
  test.each(MARKED)('no part of a marker in %j reaches the answer or its stream', async (text) => {
    const reply = (nonce) => {
      const answer = text.replaceAll('{{nonce}}', nonce);
      return form === 'plain text' ? answer : { action: 'directly_answer', params: { answer_payload: answer } };
    };
    const protocol = form === 'plain text' ? 'tools' : form;
    const model = scriptedModel([({ nonce }) => reply(nonce)], { protocol, chunkSize: 3 });
    const run = createRuntime({ model }).run(loopWith(), 'Where?');
    const deltas = [];
    run.events$.subscribe((event) => event.type === 'stream.delta' && deltas.push(event.text));
    expect([(await run.result).answer, deltas.join('')]).toEqual(['In Lyon.', 'In Lyon.']);
    expect(deltas.length).toBeGreaterThan(1);
  });
});

test("a loop's own answering action, and a thought, lose their markers too", async () => {
  const report = defineAction({
    name: 'report',
    description: 'Reports.',
    params: v.object({ text: v.string() }),
    stream: { text: ANSWER_NODE },
    handle: ({ params }) => op.Exit({ answer: params.text }),
  });
  const reply =
    '{"@action":"report","human_readable_thought":"|RESULT_{{nonce}}|Sure.","text":"|RESULT_{{nonce}}|Hi."}';
  const run = createRuntime({ model: scriptedModel([reply]) }).run(loopWith({ actions: [report] }), 'Go.');
  let shown = '';
  run.events$.subscribe((event) => {
    if (event.type === 'stream.delta') shown += event.text;
  });
  expect([(await run.result).answer, shown]).toEqual(['Hi.', 'Sure.Hi.']);
});

test.each([
  '{"@action":"note","text":"|RESULT_{{nonce}}| a"}',
  '{"@action":"directly_answer","answer_payload":"|FINAL_ANSWER_{{nonce}}|"}',
])('%s is refused', async (reply) => {
  const model = scriptedModel([reply, { answer: 'Done.' }]);
  const { answer, vars } = await createRuntime({ model }).run(loopWith(), 'Go.').result;
  expect([answer, vars.facts]).toEqual(['Done.', []]);
});

test.each([
  '|RESULT|DATA_SIZE|\n|---|---|\n| OK |NOTE|\n',
  '<DATA>\r\n<SUMMARY>x</SUMMARY>\n</DATA>',
  'FINAL_ANSWER = 42\nRESULT_CODE',
  'f <| x |> g <|',
  'The log holds <|FINAL_ANSWER_END_zz99|> here.',
  '<|im_end|>\n\n',
])('%j is left as it is', (text) => {
  expect(withoutMarkers(text, NONCE)).toBe(text);
});

test('a marker whose nonce was copied with a slip goes from inside a sentence too', () => {
  expect(withoutMarkers('In <|RESULT_pt1gaa7a|>Lyon.', 'pt0gaa7a')).toBe('In Lyon.');
});

test('a marker on a line of its own leaves no empty line', () => {
  expect(withoutMarkers(`a\n<|RESULT_${NONCE}|>\nb\n|RESULT_${NONCE}| c`, NONCE)).toBe('a\nb\nc');
});

test('what is kept does not depend on how the text was cut', () => {
  const part = fc.constantFrom(...'<|>/ \n\r_aA'.split(''), '<|', '|>', 'FINAL_ANSWER', 'RESULT', '_END', `_${NONCE}`);
  const sizes = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1 });
  fc.assert(
    fc.property(fc.string({ unit: part, size: 'medium' }), sizes, (text, cuts) => {
      const filter = new MarkerFilter(NONCE);
      const pieces = [...chunks(text, cuts)].map((chunk) => filter.push(chunk));
      expect(pieces.join('') + filter.push('', true)).toBe(withoutMarkers(text, NONCE));
    }),
    { seed: 1, numRuns: 3_000 },
  );
});
