import { readFileSync } from 'node:fs';
import { Validator } from '@cfworker/json-schema';
import { expect, test } from 'vitest';
import { coerceToSchema } from '../../src/model/reply/coerce.js';
import { NONCE, parse } from './parse.js';

const string = { type: 'string' };
const schemas = {
  ping: { type: 'object', properties: {} },
  note: {
    type: 'object',
    properties: {
      text: string,
      count: { type: 'integer' },
      done: { type: 'boolean' },
      tags: { type: 'array', items: string },
    },
    required: ['text'],
  },
  directly_answer: { type: 'object', properties: { answer_payload: string }, required: ['answer_payload'] },
};

function outcome(result) {
  const schema = result.ok && schemas[result.action];
  if (!schema) return 'retry';
  const params = coerceToSchema(result.fields, schema);
  if (result.blocks.FINAL_ANSWER !== undefined) params.answer_payload = result.blocks.FINAL_ANSWER;
  if (!new Validator(schema).validate(params).valid) return 'retry';
  return result.action === 'directly_answer' ? { answer: params.answer_payload } : { action: result.action, params };
}

const cases = readFileSync(new URL('../fixtures/replies.jsonl', import.meta.url), 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line.replaceAll('{{nonce}}', NONCE)));

test.each(cases)('$id', ({ reply, expect: expected, orRetry }) => {
  for (const size of [1, 2, 3, 7, Infinity]) {
    expect(orRetry ? [expected, 'retry'] : [expected]).toContainEqual(outcome(parse(reply, [size]).result));
  }
});
