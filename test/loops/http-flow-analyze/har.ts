import { httpFlowAnalyze } from 'loopchart/loops';
import { play } from '../../engine/harness.js';

const pairs = (fields) => Object.entries(fields).map(([name, value]) => ({ name, value }));

export const entry = (
  url,
  { method = 'GET', headers = {}, body = '', status = 200, set = {}, text = '', time = 20 } = {},
) => ({
  startedDateTime: '2025-03-14T10:00:00.000Z',
  time,
  request: { method, url, headers: pairs(headers), ...(body && { postData: { text: body } }) },
  response: { status, headers: pairs(set), content: { size: text.length, mimeType: 'application/json', text } },
});

export const harOf = (entries) => JSON.stringify({ log: { version: '1.2', entries } });
export const file = (content, name = 'shop.har') => ({ name, open: () => new Blob([content]).stream() });

const quiet = {
  verify_goal: { met: false, reason: 'Not yet.', next_steps: 'Go on.' },
  judge_spin: { is_spinning: false, reason: 'Progress.', advice: 'Go on.' },
};

/** `har` is a list of entries, or a file's content. */
export const analyze = (
  har,
  turns,
  { loop = httpFlowAnalyze, input = 'Why did it fail?', forge, runtime, ...script } = {},
) =>
  play(loop, turns, {
    input,
    runtime,
    script: { ...script, forge: { ...quiet, ...forge } },
    run: { attachments: har === undefined ? [] : [file(Array.isArray(har) ? harOf(har) : har)] },
  });

export const read = (id, more?) => ({ action: 'read_flow', params: { id, ...more } });
export const filter = (params) => ({ action: 'filter_flows', params });
export const match = (pattern, more?) => ({ action: 'match_flows', params: { pattern, ...more } });
export const answer = { answer: 'The card was declined.' };
