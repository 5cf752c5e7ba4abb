import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ModelError } from 'loopchart';
import { reportGenerating } from 'loopchart/loops';
import { describe, expect, it } from 'vitest';
import { liveParts } from '../shared/live-parts.js';
import { act, attachment, folderWith, parentOf, play, protocols } from '../shared/on-files.js';

const request = 'Sales in Q3';
const notes = (more) => ({ dir: folderWith({ 'q3.txt': 'Sales were 40.\n', 'old.md': 'The old report.' }), ...more });
const write = (heading, text, before) => act('write_section', { heading, before }, { SECTION: text });
const change = (heading, text, old_text) => act('change_section', { heading, old_text }, { SECTION: text });
const end = act('directly_answer', { answer_payload: 'A good quarter.', title: 'Q3' });
const saved = ({ dir, out }) => readFileSync(join(dir, out), 'utf8');

describe.each(protocols)('under %s', (protocol) => {
  it('writes, changes and deletes sections, and saves the report', async () => {
    const options = notes({ out: 'report.md' });
    const turns = [
      act('read_file', { path: 'q3.txt' }),
      act('finish'),
      write('Sales', '## Sales\nSales were 4. Costs were 4.'),
      write('sales', 'Again.'),
      write('## Scope', 'Draft.', 'Sales'),
      write('Spare', 'Not needed.'),
      change('Sales', '40', '4'),
      change('Sales', 'Sales were 40', 'Sales were 4'),
      change('Scope', 'July to September.'),
      act('delete_section', { heading: 'Extra' }),
      act('delete_section', { heading: 'Spare' }),
      end,
    ];
    const run = await play(reportGenerating, request, turns, { protocol, options });
    const report =
      '# Q3\n\nA good quarter.\n\n## Scope\n\nJuly to September.\n\n## Sales\n\nSales were 40. Costs were 4.';
    expect(saved(options)).toBe(`${report}\n`);
    expect(run).toMatchObject({ status: 'completed', answer: expect.stringContaining(report) });
    expect(run.of('artifact')).toMatchObject([{ name: 'report.md', content: report }]);
    const reasons = ['no sections yet', 'written already', '2 times', 'no section "Extra"'];
    expect(run.rejections).toEqual(reasons.map((text) => expect.stringContaining(text)));
  });

  it('keeps its sections at its limit, as a child too', async () => {
    const parent = parentOf(reportGenerating.with({ maxIterations: 1 }));
    const settings = {
      protocol,
      attachments: [attachment('q3.txt', '40')],
      forge: { write_summary: [{ answer: 'So far.' }] },
    };
    const run = await play(parent, request, [write('Sales', 'They were 40.')], settings);
    expect(run.answer).toMatch(/incomplete.*\n\n# Sales in Q3\n\nSo far.\n\n## Sales\n\nThey were 40.$/);
  });
});

it('shows a window that does not grow with the report', async () => {
  const long = (name) => Array.from({ length: 500 }, (_, line) => `${name} line ${line + 1}.`).join('\n');
  const turns = [
    write('A', long('first')),
    write('B', long('second')),
    act('view_section', { heading: 'A', from: 300 }),
    end,
  ];
  const run = await play(reportGenerating, request, turns, { options: notes() });
  const window = run.model.prompts[3].split("The report's outline")[1];
  expect(window).toMatch(/- B \(\d+ characters\)[\s\S]+lines 300-359 of 500 in "A":\nfirst line 300\./);
  expect(window).not.toContain('second line');
  for (const { sections } of run.of('prompt')) expect(sections.tail).toBeLessThan(4_000);
  expect(run.answer).toContain('second line 500.');
});

it('replaces a file when asked, but not with unfinished work', async () => {
  const options = notes({ out: 'old.md', overwrite: true });
  const failed = await play(reportGenerating, request, [write('A', 'Text.'), new ModelError('fatal', 'down')], {
    options,
  });
  expect(failed).toMatchObject({ status: 'failed', answer: expect.stringContaining('## A\n\nText.') });
  const forge = { write_summary: [{ answer: 'So far.' }] };
  const stopped = await play(reportGenerating.with({ maxIterations: 1 }), request, [write('A', 'Text.')], {
    options,
    forge,
  });
  expect(stopped).toMatchObject({ status: 'failed', answer: expect.stringContaining('old.md is kept') });
  expect(saved(options)).toBe('The old report.');
  await play(reportGenerating, request, [write('A', '![x](http://a.test/x.png)\n```\nopen'), write('B', '<b>'), end], {
    options,
  });
  expect(saved(options)).toContain('```\n\n## B');
  expect(liveParts(saved(options))).toEqual([]);
});

it('fails, and still gives the report, if the file appears meanwhile', async () => {
  const options = notes({ out: 'report.md' });
  const racing = () => {
    writeFileSync(join(options.dir, options.out), 'theirs');
    return end;
  };
  const run = await play(reportGenerating, request, [write('A', 'Text.'), racing], { options });
  expect([run.status, saved(options)]).toEqual(['failed', 'theirs']);
  expect(run.answer).toMatch(/Text\.[\s\S]+Not saved/);
});

it('ends early, with no model call, when it lacks its input', async () => {
  const answerTo = async (input, options) => (await play(reportGenerating, input, [], { options })).answer;
  expect(await answerTo(request, {})).toContain('no reference files');
  expect(await answerTo('', notes())).toContain('no subject');
  expect(await answerTo(request, notes({ out: 'old.md' }))).toContain('--overwrite');
  expect(await answerTo(request, notes({ out: '../report.md' }))).toContain('outside the folder');
});
