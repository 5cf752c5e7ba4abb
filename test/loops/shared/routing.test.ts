import { defaultLoop } from 'loopchart/loops';
import { expect, it } from 'vitest';
import { act, folderWith, play } from './on-files.js';

const forge = {
  write_guidance: { guidance: 'Go slowly.' },
  list_tasks: { tasks: [{ id: 'a', title: 'Look', description: 'At the port.' }] },
};

it.each([
  ['smart_qa', [{ answer: 'notes.md:1' }], 'notes.md:1'],
  ['knowledge_enhance', [{ answer: 'It is 80 [1].' }], '- [1] `notes.md:1`'],
  ['plan', [act('finish')], '**Look**'],
  ['report_generating', [act('write_section', { heading: 'Port', content: '80' }), { answer: 'Fine.' }], '## Port'],
  ['write_code', [act('write_code', { code: '80' }), act('finish')], '`port.txt` passes'],
])('default reaches %s, with the options that it knows', async (loop, turns, expected) => {
  const run = await play(defaultLoop(), 'The port', turns, {
    options: { dir: folderWith({ 'notes.md': 'The port is 80.' }), out: 'port.txt', check: 'grep 80 port.txt' },
    forge: { ...forge, route_request: { analysis: 'A task.', loop, capabilities: [] } },
    onEvent: (event, started) => event.type === 'wait' && started.respond(event.waitId, { approved: true }),
  });
  expect(run).toMatchObject({ status: 'completed', answer: expect.stringContaining(expected) });
});
