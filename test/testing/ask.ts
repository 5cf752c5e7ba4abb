import type { Model, ModelDelta, ModelRequest } from '../../src/define/model.js';

export const turn = (loop = 'notes', iteration = 1) =>
  ({ kind: 'turn', loop, iteration, vars: {}, actions: [] }) as const;

export const forge = (name: string): Partial<ModelRequest> => ({
  purpose: { kind: 'forge', name },
  messages: [
    { role: 'system', content: `Task: ${name}\nFill in the fields.` },
    { role: 'user', content: '<|FORGE_n0nce|>\nJudge this.\n<|FORGE_END_n0nce|>' },
  ],
});

export const requestWith = (overrides: Partial<ModelRequest> = {}): ModelRequest => ({
  messages: [
    { role: 'system', content: 'Take notes. A long answer goes in a FINAL_ANSWER block.' },
    { role: 'user', content: '<|USER_QUERY_n0nce|>\nhello\n<|USER_QUERY_END_n0nce|>' },
  ],
  purpose: turn(),
  nonce: 'n0nce',
  signal: new AbortController().signal,
  ...overrides,
});

/** Makes one request, and gathers its deltas. */
export async function ask(model: Model, overrides: Partial<ModelRequest> = {}) {
  const deltas: ModelDelta[] = [];
  const end = await model.generate(requestWith(overrides), (delta) => deltas.push(delta));
  const textOf = (type: string, call?: number) =>
    deltas
      .map((delta) =>
        delta.type === type && 'text' in delta && (!('call' in delta) || delta.call === call) ? delta.text : '',
      )
      .join('');
  const calls = deltas
    .filter((delta) => delta.type === 'call')
    .map(({ name, id }, index) => ({ name, id, arguments: textOf('arguments', index) }));
  return { ...end, deltas, calls, text: textOf('text'), reasoning: textOf('reasoning') };
}
