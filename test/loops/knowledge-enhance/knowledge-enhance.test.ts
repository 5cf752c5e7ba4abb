import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { knowledgeEnhance } from 'loopchart/loops';
import { describe, expect, it } from 'vitest';
import { liveParts } from '../shared/live-parts.js';
import { act, folderWith, parentOf, play, protocols } from '../shared/on-files.js';

const question = 'When are refunds paid?';
const library = () => ({
  dir: folderWith({
    'policy.md': '# Refunds\n\nRefunds are paid within 14 days.\n\n# Shipping\n\nParcels leave on Mondays.\n',
    'hr/假期.txt': '员工每年享有十五天带薪年假。\n',
    'refunds.js': 'refunds are paid',
  }),
});
const search = (query) => act('search_knowledge', { query });

describe.each(protocols)('under %s', (protocol) => {
  it('researches, must cite what it found, and lists its sources', async () => {
    const options = { ...library(), out: 'out/answer.md' };
    const turns = [
      search('年假有几天'),
      search('refunds'),
      { answer: 'In 14 days.' },
      { answer: 'In 14 days [7].' },
      { answer: 'In 14 days [1], not `days[9]`. 年假十五天【2】。' },
    ];
    const run = await play(knowledgeEnhance, question, turns, { protocol, options });
    const document =
      'In 14 days [1], not `days[9]`. 年假十五天[2]。\n\n## Sources\n\n- [1] `policy.md:1-3`: Refunds\n- [2] `hr/假期.txt:1`';
    expect(run).toMatchObject({
      status: 'completed',
      answer: expect.stringContaining(document),
      vars: { answered: true },
    });
    expect(run.feedback[1]).toMatch(/^\[1\] policy.md:1-3[\s\S]+found all of these before/);
    expect(run.rejections).toEqual([expect.stringContaining('cites nothing'), expect.stringContaining('number 7')]);
    expect(run.of('reference').map(({ title }) => title)).toEqual(['[1] policy.md:1-3', '[2] hr/假期.txt:1']);
    expect(readFileSync(join(options.dir, options.out), 'utf8')).toBe(`${document}\n`);
  });

  it("says when the sources don't answer", async () => {
    const turns = [search('gravity'), act('report_no_answer', { missing: 'Nothing is about physics.' })];
    const run = await play(knowledgeEnhance, 'Why do apples fall?', turns, { protocol, options: library() });
    expect(run.answer).toMatch(/don't answer.*physics[\s\S]+`gravity`/);
    expect([run.vars.answered, run.of('reference')]).toEqual([false, []]);
  });

  it.each([
    ['In 14 days [1].', 'In 14 days [1].'],
    ['In 99 days [5].', 'Refunds are paid within 14 days.'],
  ])('at its limit, given "%s", answers with "%s"', async (answer, expected) => {
    const settings = { protocol, options: library(), forge: { write_document: [{ answer }] } };
    const run = await play(knowledgeEnhance.with({ maxIterations: 1 }), question, [search('parcels')], settings);
    expect(run).toMatchObject({
      status: 'completed',
      reason: 'max_iterations',
      answer: expect.stringContaining(expected),
    });
    expect(run.answer).toContain('- [1] `policy.md:1-3`');
    expect(run.of('reference')[0].content).toContain('14 days');
  });

  it("works as a child, on the parent's retriever", async () => {
    const found = {
      source: 'https://wiki.test/refunds',
      text: 'A week.',
      title: '<img src=x>',
      vector: new Float32Array(2),
    };
    const deps = { retriever: { search: async (query) => (query === question ? [found] : []) } };
    const answer = 'A week [1](http://a.test) ![1](http://a.test/x.png)\n\n[1]: http://a.test';
    const run = await play(parentOf(knowledgeEnhance), question, [{ answer }], { protocol, deps });
    expect(run.answer).toContain('- [1] `https://wiki.test/refunds`');
    expect(liveParts(run.answer)).toEqual([]);
  });
});

it('finds a sentence at the end of a very long line', async () => {
  const dir = folderWith({ 'a.txt': `intro\n\n${'filler words '.repeat(900)}The vault opens at dawn.` });
  const run = await play(knowledgeEnhance, 'vault', [{ answer: 'At dawn [1].' }], { options: { dir } });
  expect(run.of('reference')).toMatchObject([
    { title: '[1] a.txt:3', content: expect.stringContaining('opens at dawn') },
  ]);
});

it('ends early, with no model call, when it lacks its input', async () => {
  const answerTo = async (input, settings) => (await play(knowledgeEnhance, input, [], settings)).answer;
  const retriever = { search: () => Promise.reject(new Error('no connection')) };
  expect(await answerTo(question, {})).toContain('--dir');
  expect(await answerTo(question, { options: { dir: folderWith({ 'a.js': 'x' }) } })).toContain('no sources');
  expect(await answerTo('', { options: library() })).toContain('no question');
  expect(await answerTo(question, { options: { ...library(), out: 'policy.md' } })).toContain('--overwrite');
  expect(await answerTo(question, { deps: { retriever } })).toBe('The sources could not be searched: no connection');
});
