import { readFileSync } from 'node:fs';
import { createRuntime, defineLoop, ModelError, memoryStore, op } from 'loopchart';
import { defaultLoop, intent, shippedLoops, withCapabilities } from 'loopchart/loops';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { describe, expect, test } from 'vitest';
import { textAttachment } from '../../../loops/shared/text.js';
import { follow, never, next, play, start } from '../../engine/harness.js';
import { fillers, protocols, sent, skill, weather } from '../capabilities/fixtures.js';

const log = textAttachment('app.log', readFileSync('examples/sample.log', 'utf8'));
const routed = (loop, capabilities = []) => ({ route_request: { analysis: 'A task.', loop, capabilities } });
const domain = (name, config = {}) =>
  defineLoop({ name, usage: `Use it for ${name} questions.`, instruction: `You do ${name}.`, ...config });
const over = (...loops) => defaultLoop({ loops });
const spawned = (events) => events.of('child.start').map(({ childLoop }) => childLoop);
const outage = new ModelError('fatal', 'The server is down.');

describe.each(protocols)('under %s', (protocol) => {
  test("the domain loop's answer and output are passed on, with no further turn", async () => {
    const billing = domain('billing', { output: v.object({ owed: v.number() }) });
    const answer = { action: 'directly_answer', params: { output: { owed: 5 }, answer_payload: 'You owe 5.' } };
    const script = { protocol, forge: routed('billing'), loops: { billing: [answer] } };
    const { result, model, events } = await play(over(billing, domain('travel')), [], { script });

    expect(result).toMatchObject({ status: 'completed', answer: 'You owe 5.', output: { owed: 5 }, iterations: 0 });
    expect(result.vars).toEqual({ analysis: 'A task.', loop: 'billing', capabilities: [] });
    expect(spawned(events)).toEqual(['intent', 'billing']);
    expect(model.requests).toHaveLength(2);
    expect(model.forgePrompts('route_request')[0]).toContain('Use it for travel questions.');
  });

  test('with no loop, it works with what matched, and 500 tools keep both prompts small', async () => {
    const loop = defaultLoop({ loops: [], tools: [...fillers(499), weather], skills: [skill('formal')] });
    const script = { protocol, forge: routed('made_up', ['get_weather', 'invented', 'formal']) };
    const turns = [{ action: 'get_weather', params: { city: 'Oslo' } }, { answer: 'Sleet.' }];
    const { result, model } = await play(loop, turns, { script, input: 'What is the weather in Oslo?' });

    expect(result).toMatchObject({ answer: 'Sleet.', vars: { loop: null, capabilities: ['get_weather', 'formal'] } });
    expect(model.forgePrompts('route_request')[0]).toContain('get_weather');
    expect(model.prompts[0]).toContain('RULES OF formal');
    expect(model.requests).toHaveLength(3);
    for (const request of model.requests) expect(sent(request).length).toBeLessThan(7_500);
  });
});

describe('intent', () => {
  test('makes one bounded call on the speed tier, which sees the start of each file', async () => {
    const speed = scriptedModel([], { forge: routed('log_analyze') });
    const attachments = [log, textAttachment('a.bin', '\0'.repeat(99)), textAttachment('big', 'z'.repeat(1e6))];
    const runtime = createRuntime({ model: scriptedModel([]), models: { speed } });
    const result = await runtime.run(intent, 'why? '.repeat(1e5), { attachments }).result;

    expect(result).toMatchObject({ status: 'completed', vars: { loop: 'log_analyze' } });
    const [prompt, ...more] = speed.forgePrompts('route_request');
    expect(more).toEqual([]);
    expect(prompt).toContain(`"app.log","start":"${readFileSync('examples/sample.log', 'utf8').slice(0, 20)}`);
    expect(prompt).toContain('not readable as text');
    expect(prompt.length).toBeLessThan(14_000);
  });

  test('sees the conversation, and where the last message went', async () => {
    const model = scriptedModel([{ answer: 'You owe 5.' }, { answer: 'And 6.' }], { forge: routed('billing') });
    const runtime = createRuntime({ model });
    const loop = over(domain('billing'));
    await runtime.run(loop, 'My May invoice?', { thread: 't' }).result;
    await runtime.run(loop, 'And June?', { thread: 't' }).result;
    expect(model.forgePrompts('route_request')[1]).toMatch(/My May invoice.*You owe 5.*"last_loop":"billing"/);
  });

  test('is not offered hidden loops, and asks nothing when there is no choice', async () => {
    const { model, result } = await play(over(domain('secret', { hidden: true })), [{ answer: 'Hi.' }]);
    expect(result.answer).toBe('Hi.');
    expect(model.requests).toHaveLength(1);
  });

  test('may fail: default then works with the full-text matches', async () => {
    const loop = defaultLoop({ loops: [], tools: [...fillers(20), weather] });
    const turns = [{ action: 'get_weather', params: { city: 'Oslo' } }, { answer: 'Sleet.' }];
    const script = { forge: { route_request: outage } };
    const { result, model } = await play(loop, turns, { script, input: 'The forecast, please' });
    expect(result).toMatchObject({ status: 'completed', answer: 'Sleet.' });
    model.assertDone();
  });
});

describe('endings', () => {
  const billed = (billing, turns = [], forge = routed('billing')) => play(over(billing), turns, { script: { forge } });

  test('a failed child fails default, and its answer is kept', async () => {
    const { result } = await billed(domain('billing', { init: () => op.Fail('No ledger.', { answer: 'Half.' }) }));
    expect(result).toMatchObject({ status: 'failed', answer: 'Half.', error: { message: 'No ledger.' } });
  });

  test.each([
    ['in the child', routed('billing')],
    ['from the start', { route_request: outage }],
  ])('an outage %s is a failure with an answer', async (_, forge) => {
    const { result } = await billed(domain('billing'), () => outage, forge);
    expect(result.status).toBe('failed');
    expect(result.error.message).toContain('The server is down.');
    expect(result.answer).toMatch(/could not be done.*server is down/);
  });

  test('an ending with no words still has an answer', async () => {
    expect((await billed(domain('billing'), [{ action: 'finish' }])).result.answer).toBe('Done.');
    const { result } = await billed(domain('billing', { init: () => op.Exit({ output: { owed: 5 } }) }));
    expect(result.answer).toContain('"owed": 5');
  });

  test('a limit gives an answer, and stays a failure', async () => {
    const turns = [{ action: 'search_capabilities', params: { query: 'x' } }];
    const forge = { summarize_run: { summary: 'I looked.' } };
    const { result } = await play(over().with({ maxIterations: 1 }), turns, { script: { forge } });
    expect(result).toMatchObject({ status: 'failed', reason: 'max_iterations' });
    expect(result.answer).toContain('I looked.');
  });

  test('a cancel keeps what the child saved', async () => {
    const billing = domain('billing', { finalize: () => op.Exit({ answer: 'So far.' }) });
    const { run } = start(over(billing), never, { script: { forge: routed('billing') } });
    await next(run, ({ type }) => type === 'prompt');
    run.cancel();
    expect(await run.result).toMatchObject({ status: 'cancelled', answer: 'So far.' });
  });

  test('a stored run goes on from a wait in the domain loop', async () => {
    const loop = over(domain('billing', { init: () => op.Wait({ question: 'Which month?' }) }));
    const store = memoryStore();
    const { run } = start(loop, [], { script: { forge: routed('billing') }, runtime: { store } });
    const { waits } = await run.settled;
    run.detach();
    const later = createRuntime({ store, model: scriptedModel([{ answer: 'You owe 5.' }]) });
    const resumed = await later.respond(loop, run.id, waits[0].waitId, { text: 'May' });
    expect(await resumed.result).toMatchObject({ status: 'completed', answer: 'You owe 5.' });
  });
});

describe('options', () => {
  const echo = (name, entries) =>
    domain(name, { options: v.object(entries), init: ({ options }) => op.Exit({ output: options }) });
  const loop = over(
    echo('code', { dir: v.string(), depth: v.optional(v.number(), 1) }),
    echo('web', { allowOrigin: v.optional(v.array(v.string())), depth: v.optional(v.number(), 7) }),
  );
  const run = async (name, options) =>
    (await play(loop, [], { script: { forge: routed(name) }, run: { options } })).result;

  test('are the union, and each loop gets its own, with its own defaults', async () => {
    expect(loop.optionsSchema.properties).toEqual({
      dir: { type: 'string' },
      depth: { type: 'number' },
      allowOrigin: { type: 'array', items: { type: 'string' } },
    });
    expect((await run('code', { dir: '.', allowOrigin: ['x'] })).output).toEqual({ dir: '.', depth: 1 });
    expect((await run('web', { allowOrigin: ['x'] })).output).toEqual({ allowOrigin: ['x'], depth: 7 });
  });

  test.each([
    [{}, /"code" are not valid: dir/],
    [{ dirs: '.' }, /no option "dirs"/],
  ])('a missing or unknown one is named', async (options, message) => {
    const result = await run('code', options);
    expect(result.status).toBe('failed');
    expect(result.answer).toMatch(message);
  });
});

describe('with no model', () => {
  const run = async (input, attachments) => {
    const started = createRuntime({}).run(shippedLoops[0], input, { attachments });
    return { events: follow(started), result: await started.result };
  };

  test.each(['what went wrong?', '', '这份日志里有攻击吗'])('a log with "%s" reaches log_analyze', async (input) => {
    const { events, result } = await run(input, [log]);
    expect(spawned(events)).toEqual(['intent', 'log_analyze']);
    expect(result.status).toBe('completed');
    expect(result.answer).toBe(events.of('result').find(({ loop }) => loop === 'log_analyze').answer);
  });

  test.each([
    ['why?', 'app.log', ['intent', 'log_analyze']],
    ['any errors?', 'stdin', ['intent', 'log_analyze']],
    ['why?', 'stdin', ['intent']],
    ['check this', 'people.csv', ['intent']],
  ])('one shared word leads only to a loop that needs no model: "%s" with %s', async (input, name, loops) => {
    expect(spawned((await run(input, [{ ...log, name }])).events)).toEqual(loops);
  });

  test.each(['hello', 'Is two plus two five wrong?', 'What went wrong with my sourdough?'])(
    '"%s" says that a model is needed',
    async (input) => {
      const { result } = await run(input, []);
      expect(result).toMatchObject({ status: 'failed', reason: 'model_error' });
      expect(result.answer).toContain('No model is set');
    },
  );
});

test('attachments can be read to their end, long lines too', async () => {
  const text = `first\n${Array.from({ length: 4_000 }, (_, index) => index).join(',')}\nlast`;
  const turns = [1, 2, 3, 4].map((page) => ({ action: 'read_attachment', params: { page } }));
  const run = { attachments: [textAttachment('notes.txt', text)] };
  const { events, model } = await play(over().with({ spin: false }), [...turns, { answer: 'Read.' }], { run });
  const pages = events.of('op').flatMap(({ feedback }) => (feedback?.startsWith('[Page') ? feedback : []));
  expect(model.prompts[0]).toContain('1. notes.txt');
  expect(pages.map((page) => page.replace(/^.*\n/, '')).join('')).toBe(text);
  expect(model.prompts[4]).toContain('no text on page 4');
});

test('capabilities added to default are known to intent', async () => {
  const loop = withCapabilities(over(), { tools: [weather] });
  const { result } = await play(loop, [{ answer: 'Hi.' }], { script: { forge: routed('none', ['get_weather']) } });
  expect(result.vars.capabilities).toEqual(['get_weather']);
});

test('the shipped loops include default and the hidden intent', () => {
  expect(shippedLoops.map(({ name }) => name)).toEqual(expect.arrayContaining(['default', 'log_analyze', 'intent']));
  expect(shippedLoops.filter(({ hidden }) => hidden)).toEqual([intent]);
});
