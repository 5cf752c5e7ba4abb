import { describe, expect, test } from 'vitest';
import { listen, sse } from '../ai-sdk/wires.js';
import { expectOneLineError, never, printed, project, serve, until } from './harness.js';

const lookUp = (title, more = {}) => ({ action: 'look_up', params: { title, ...more } });
const ask = { action: 'ask_for_clarification', params: { question: 'Which month?' } };
const [locate, book, done] = [{ action: 'locate' }, { action: 'book', params: { seats: 2 } }, { answer: 'Done.' }];
const chatWith = (server) => ['chat', './travel.mjs', '--thread', 't', '--protocol', 'tools', ...server.flags];

/** Each of the texts is there once, and after the one before. */
function expectInOrder(screen: string, texts: string[]) {
  expect(texts.filter((text) => screen.split(text).length !== 2)).toEqual([]);
  expect(texts.toSorted((a, b) => screen.indexOf(a) - screen.indexOf(b))).toEqual(texts);
}

describe('a conversation', () => {
  test.skipIf(process.platform === 'win32')('shows again what was on the screen', async () => {
    const { terminal, cli } = project();
    const turns = [
      { ...lookUp('Bergen'), thought: 'Let me read up.' },
      lookUp('Atlantis'),
      ask,
      book,
      { answer: 'Go in May.' },
      never,
      { status: 401 },
    ];
    const server = await serve(turns);
    const chat = terminal(`NO_COLOR=1 loopchart ${chatWith(server).join(' ')} 'Plan it.'`);
    for (const [prompt, keys] of [
      ['Your answer:', 'Spring'],
      ['Approve?', 'Too dear.'],
      [/guides\.test[\s\S]*> /, 'Think.'],
    ]) {
      await chat.shows(prompt);
      chat.type(`${keys}\r`);
    }
    await until(() => expect(server.requests).toHaveLength(6));
    chat.type('\u0003');
    await chat.shows(/Cancelled[\s\S]*> /);
    chat.type('Break.\r');
    await chat.shows(/Failed[\s\S]*> /);
    chat.type('\u0004');
    const live = (await chat.done).stdout;
    const again = await cli(chatWith(server));
    const shown = await cli(['show', '--thread', 't']);
    for (const screen of [live, again.stderr, shown.stdout]) {
      expectInOrder(screen, [
        'Let me read up.',
        'look_up  title=Bergen',
        'look_up  title=Atlantis',
        'No such guide.',
        '│ Which month?',
        'Spring',
        'book  seats=2',
        'The approval was denied.',
        'Go in May.',
        '[1] Bergen  https://guides.test/1',
        'Think.',
        '■ Cancelled',
        'Break.',
        '✗ Failed (model_error)',
      ]);
      expect(screen).toMatch(/Too dear\.[\s\S]*Failed.*\s+.*401/);
      expect(screen).not.toContain('not the answer');
    }
  });

  test('keeps what had been read of a reply that was stopped', async () => {
    const { start, cli } = project();
    const chunks = [sse({ choices: [{ index: 0, delta: { content: 'It rains a lot, and then it' } }] })];
    const { baseURL } = await listen('chat', [{ chunks, end: 'hang' }]);
    const chat = start([...chatWith({ flags: ['--model', 'm', '--base-url', baseURL] }), 'Tell me.']);
    await chat.shows('It rains');
    chat.child.kill('SIGINT');
    const { stdout } = await chat.done;
    expect((await cli(['show', '--thread', 't'])).stdout).toBe(`> Tell me.\n${stdout}■ Cancelled\n`);
  });

  test('is shown with no secret, and nothing that drives the terminal', async () => {
    const { cli } = project();
    const [key, clear] = ['Zq81xVb7Lm02PwR4tYe6', '\u001b[2J'];
    const question = { ...ask, params: { question: clear } };
    const server = await serve([{ ...lookUp(clear, { api_key: key }), thought: clear }, question, { answer: clear }]);
    await cli([...chatWith(server), clear]);
    const waiting = await cli(['show', '--thread', 't']);
    expect([waiting.stdout.split('asks').length, printed(waiting.stdout, '--text').length]).toEqual([2, 1]);
    const [{ id }] = JSON.parse((await cli(['runs', '--json'])).stdout);
    const answered = await cli(['respond', id, '--text', clear]);
    expectInOrder(answered.stderr, ['look_up', 'travel asks', 'guides.test']);
    const json = await cli(['show', '--thread', 't', '--json']);
    expect(JSON.parse(json.stdout).messages[1].parts.at(-1)).toEqual({ type: 'text', text: clear });
    for (const { stdout, stderr } of [waiting, answered, json, await cli(chatWith(server))]) {
      expect(stdout + stderr).toContain('[hidden-1]');
      for (const text of [key, '\u001b']) expect(stdout + stderr).not.toContain(text);
    }
  });

  test('that is not there is bad usage', async () => {
    const { cli } = project();
    expectOneLineError(await cli(['show', '--thread', 'gone']), 'no conversation "gone"');
    expectOneLineError(await cli(['show']), 'either');
    expectOneLineError(await cli(['show', 'id', '--thread', 't']), 'either');
  });
});

describe('with no terminal', () => {
  test("respond gives a page's tool its result or an error, and refuses what doesn't fit", async () => {
    const { cli, runs } = project();
    const server = await serve([locate, locate, locate, done]);
    const { code, stderr } = await cli(['run', './travel.mjs', 'Go.', ...server.flags]);
    expect([code, printed(stderr, '--result').length, printed(stderr, '--error').length]).toEqual([3, 1, 1]);
    const [{ id }] = await runs();
    expectOneLineError(await cli(['respond', id, 'Oslo']), '--result or --error');
    expect(await cli(['respond', id, '--result', '{"city": 7}'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('not valid'),
    });
    expect((await cli(['respond', id, '--result', '{"city": "Oslo"}'])).code).toBe(3);
    expect((await cli(['respond', id, '--result', 'null'])).code).toBe(3);
    expect((await cli(['respond', id, '--error', 'No signal.'])).stdout).toBe('Done.\n');
    expect(server.prompts[3]).toMatch(/Oslo.*null.*failed: No signal/s);
  });

  test("under --no-store a page's tool fails, and the run goes on", async () => {
    const server = await serve([locate, done]);
    const ended = await project().cli(['run', './travel.mjs', 'Go.', '--no-store', ...server.flags]);
    expect([ended.code, server.prompts[1]]).toEqual([0, expect.stringContaining('runs in a web page')]);
  });

  test('respond approves other params, but only valid ones of an editable action', async () => {
    const { cli, runs, effects } = project();
    const server = await serve([book, done, { action: 'refund', params: { order: 'A' } }]);
    expect(printed((await cli(['run', './travel.mjs', 'Go.', ...server.flags])).stderr, '--params')).toHaveLength(1);
    const respond = async (...flags) => cli(['respond', (await runs())[0].id, ...flags]);
    expectOneLineError(await respond('--params', '{"seats": 3}'), '--approve');
    expectOneLineError(await respond('--approve', '--params', 'null'), 'a JSON object');
    expect((await respond('--approve', '--params', '{"seats": 30}')).code).toBe(2);
    expect((await respond('--approve', '--params', '{"seats": 3}')).stderr).toContain('"seats": 3');
    await cli(['run', './shop.mjs', 'Go.', ...server.flags]);
    expectOneLineError(await respond('--approve', '--params', '{"order": "B"}'), 'not editable');
    expect(effects()).toBe('book 3\n');
  });
});

test.skipIf(process.platform === 'win32')(
  'at a terminal, a result or an edit that is refused is asked for again',
  async () => {
    const { terminal, effects } = project();
    const server = await serve([locate, locate, book, done]);
    const {
      shows,
      type,
      done: ended,
    } = terminal(`NO_COLOR=1 loopchart run ./travel.mjs Go. ${server.flags.join(' ')}`);
    const ERASE = '\u0015';
    for (const [prompt, keys] of [
      ['Its result', '{"city": 7'],
      [/not JSON[\s\S]*Its result/, '}'],
      [/not valid[\s\S]*Its result/, '{"city": "Oslo"}'],
      [/was answered[\s\S]*Its result/, ''],
      ['e to edit', 'e'],
      ['{"seats":2}', `${ERASE}{"seats": 30}`],
      [/│ +"seats": 30[\s\S]*Approve\?/, 'y'],
      [/params are not valid[\s\S]*Approve\?/, 'e'],
      [/params are not valid[\s\S]*Params:/, `${ERASE}{"seats": 4}`],
      [/│ +"seats": 4[\s\S]*Approve\?/, 'y'],
    ]) {
      await shows(prompt);
      type(`${keys}\r`);
    }
    expect([(await ended).code, effects()]).toEqual([0, 'book 4\n']);
    expect(server.prompts[3]).toMatch(/Oslo.*runs in a web page/s);
  },
);
