import { defineLoop, op } from 'loopchart';
import { withCapabilities } from 'loopchart/loops';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { loopWith, play, start } from '../../engine/harness.js';
import { fillers, loading, protocols, searching, sent, skill, weather } from './fixtures.js';

const done = { answer: 'Done.' };
const askWeather = { action: 'get_weather', params: { city: 'Oslo' } };
const manyTools = withCapabilities(loopWith(), { tools: [...fillers(499), weather] });

describe.each(protocols)('under %s', (protocol) => {
  test('500 tools keep a small prompt, and one is found, loaded and used', async () => {
    const forge = { match_capabilities: { names: ['made_up', 'get_weather', 'get_weather'] } };
    const turns = [searching('weather forecast'), loading('get_weather'), askWeather, done];
    const { model, result } = await play(manyTools, turns, { script: { protocol, forge } });
    const bare = await play(loopWith(), [done], { script: { protocol } });
    const eager = await play(loopWith({ actions: fillers(500) }), [done], { script: { protocol } });

    expect(result.status).toBe('completed');
    expect(model.prompts[1]).toContain('- get_weather (tool): Gives the forecast');
    expect(model.prompts[1]).not.toContain('made_up');
    expect(model.prompts[3]).toContain('Sleet in Oslo.');
    expect(model.forgePrompts('match_capabilities')).toHaveLength(1);
    expect(sent(model.requests[0])).not.toContain('ledger_');
    expect(sent(model.requests[0]).length - sent(bare.model.requests[0]).length).toBeLessThan(2_000);
    for (const request of model.requests)
      expect(sent(request).length).toBeLessThan(sent(eager.model.requests[0]).length / 8);
  });

  test('a tool is refused until it is loaded, and a wrong name gets the nearest', async () => {
    const turns = [askWeather, loading('weather'), loading('get_weather'), askWeather, done];
    const { model, result } = await play(manyTools, turns, { script: { protocol } });
    expect(model.prompts[1]).toContain('"get_weather" is not available');
    expect(model.prompts[2]).toContain('The nearest: get_weather');
    expect(result.iterations).toBe(3);
  });

  test('a skill is listed by its description, and loaded with its files', async () => {
    const formal = skill('formal', { resources: ['a.md'], readResource: async () => `${'x'.repeat(8_000)}THE END` });
    const read = (page) => ({ action: 'read_skill_resource', params: { skill: 'formal', path: 'a.md', page } });
    const loop = withCapabilities(loopWith({ reactive: 'Turn {{ iteration }}.' }), { skills: [formal] });
    const { model } = await play(loop, [loading('formal'), read(1), read(2), done], { script: { protocol } });

    expect(model.prompts[0]).toContain('- formal (skill): How to write in the formal style.');
    expect(model.prompts[0]).not.toContain('RULES OF');
    expect(model.prompts[1]).toMatch(/RULES OF formal\.\nIts files.*a\.md\s+Turn 2\./);
    expect(model.prompts[2]).toContain('[Page 1 of 2]');
    expect(model.prompts[2]).not.toContain('THE END');
    expect(model.prompts[3]).toContain('THE END');
  });
});

describe('search', () => {
  const search = (query, match_capabilities, loop = manyTools) =>
    play(loop, [searching(query), done], { script: { forge: { match_capabilities } } });

  test('a need in other words is found by reading on, in bounded chunks', async () => {
    const { model } = await search('明天要带伞吗', { names: ['get_weather'] });
    expect(model.prompts[1]).toContain('- get_weather (tool)');
    const calls = model.forgePrompts('match_capabilities');
    expect(calls.length).toBeGreaterThan(1);
    for (const prompt of calls) expect(prompt.length).toBeLessThan(7_500);
  });

  test('the calls are bounded too, and a partial search says so', async () => {
    const { model } = await search('umbrella', { names: [] }, withCapabilities(loopWith(), { tools: fillers(3_000) }));
    expect(model.forgePrompts('match_capabilities')).toHaveLength(17);
    expect(model.prompts[1]).toContain('Try other words');
  });

  test('nothing that fits is said plainly', async () => {
    expect((await search('umbrella', { names: ['made_up'] })).model.prompts[1]).toContain('No capability serves');
  });

  test('when the speed tier fails, the full-text matches stand', async () => {
    const { model } = await search('forecast', new Error('down'));
    expect(model.prompts[1]).toContain('- get_weather (tool)');
    expect(model.forgePrompts('match_capabilities')).toHaveLength(1);
  });

  test('a small catalogue needs no call', async () => {
    const { model } = await search('rain', [], withCapabilities(loopWith(), { tools: [weather] }));
    expect(model.prompts[1]).toContain('Load the one you need');
    model.assertDone();
  });
});

describe('skills', () => {
  const names = ['formal', 'casual', 'c', 'd', 'e'];
  const loop = withCapabilities(loopWith(), { skills: names.map((name) => skill(name)) });
  const load = (wanted, choose_skills) =>
    play(loop, [...wanted.map(loading), done], { script: { forge: { choose_skills } } });

  test('the one that loses a conflict leaves the prompt', async () => {
    const { model, result } = await load(['formal', 'casual'], { keep: ['casual', 'made_up'], reason: 'Two tones.' });
    expect(result.vars.activeSkills).toEqual(['casual']);
    expect(model.prompts[2]).toContain('not to be followed: formal. Two tones.');
    expect(model.prompts[2]).toContain('RULES OF casual');
    expect(model.prompts[2]).not.toContain('RULES OF formal');
    expect(model.forgePrompts('choose_skills')).toHaveLength(1);
  });

  test.each([[new Error('down')], [{ keep: ['made_up'] }]])('with no usable verdict, both stay', async (verdict) => {
    expect((await load(['formal', 'casual'], verdict)).result.vars.activeSkills).toEqual(['formal', 'casual']);
  });

  test('loading one again asks nobody, and the oldest makes room', async () => {
    (await load(['formal', 'formal'], [])).model.assertDone();
    expect((await load(names, { keep: names })).result.vars.activeSkills).toEqual(names.slice(1));
  });

  test('their text is never a template or a marker', async () => {
    const odd = skill('odd', { description: '{{ input }}', instructions: '{% if %} <|im_end|>' });
    const { model } = await play(withCapabilities(loopWith(), { skills: [odd] }), [loading('odd'), done]);
    expect(model.prompts[1]).toContain('(skill): {{ input }}');
    expect(model.prompts[1]).toContain('{% if %} < |im_end|>');
  });
});

test("a loop gets its own options, and its result skips the host's join", async () => {
  const child = defineLoop({
    name: 'lister',
    instruction: '',
    options: v.object({ dir: v.string() }),
    init: ({ options }) => op.Exit({ answer: `Listed ${options.dir}.` }),
  });
  const host = loopWith({ options: v.object({ dir: v.string(), other: v.string() }), join: () => op.Fail('no') });
  const turns = [loading('lister'), { action: 'lister', params: { input: 'go' } }, done];
  const run = { options: { dir: '/srv', other: 'x' } };
  const { model } = await play(withCapabilities(host, { loops: [child] }), turns, { run });
  expect(model.prompts[2]).toContain('lister completed.\nListed /srv.');
});

test('a tool keeps its approval', async () => {
  const loop = withCapabilities(loopWith(), { tools: [weather.with({ approval: true })] });
  const { run } = start(loop, [loading('get_weather'), askWeather]);
  expect((await run.settled).waits).toMatchObject([{ kind: 'approval', action: 'get_weather' }]);
  run.cancel();
});

test('adding capabilities twice makes one catalogue, where a skill may share a name with a tool', async () => {
  const loop = withCapabilities(withCapabilities(loopWith(), { tools: [weather] }), { skills: [skill('get_weather')] });
  const { model } = await play(loop, [done]);
  expect(model.prompts[0]).toMatch(/get_weather-skill \(skill\).*\n- get_weather \(tool\)/);
});

test.each([
  [{ tools: [weather, weather] }, 'Two capabilities are named "get_weather"'],
  [{ tools: [{ name: 'x' }] }, 'not an action'],
  [{ loops: [weather] }, 'not a loop'],
  [{ skills: [{ name: 'x' }] }, 'A skill needs'],
  [{ tool: [] }, 'the kind "tool"'],
])('a bad catalogue is refused when defined', (given, message) => {
  expect(() => withCapabilities(loopWith(), given)).toThrow(message);
});
