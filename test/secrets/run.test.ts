import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import {
  askForClarification,
  createRuntime,
  defineLoop,
  defineTool,
  exportRun,
  ModelError,
  memoryStore,
  op,
  parseRun,
  replay,
} from 'loopchart';
import { defaultLoop, httpFuzztest, smartQa } from 'loopchart/loops';
import { scriptedModel } from 'loopchart/testing';
import * as v from 'valibot';
import { describe, expect, it } from 'vitest';
import { entry, harOf } from '../loops/http-flow-analyze/har.js';
import { answer, forged, fuzz, serve, vary } from '../loops/http-fuzztest/service.js';
import { act, attachment, folderWith, play, protocols } from '../loops/shared/on-files.js';

const CARD = '4111 2222 3333 4444';
const redact = (text) => text.replace(/\d{4}(?: \d{4}){3}/g, '[a card]');
const pay = defineTool({ name: 'pay', description: 'Pays.', approval: true, execute: () => 'Paid.' });
const billing = defineLoop({
  name: 'billing',
  usage: 'Bills.',
  instruction: 'Help.',
  redact,
  actions: [pay, askForClarification],
  verification: false,
});
const sentTo = (model) => JSON.stringify(model.requests.map(({ messages }) => messages));
const filesIn = (folder) =>
  readdirSync(folder, { recursive: true })
    .filter((name) => name.endsWith('.md'))
    .map((name) => readFileSync(join(folder, name), 'utf8'))
    .join('');
const routeTo = (loop) => ({ route_request: { analysis: 'A task.', loop } });

describe('redact', () => {
  const talk = [act('ask_for_clarification', { question: 'Which?' }), act('pay'), { answer: 'Done.' }];
  const onEvent = (event, run) => {
    if (event.type !== 'wait') return;
    run.steer(`Or use ${CARD}.`);
    run.respond(
      event.waitId,
      event.kind === 'approval' ? { approved: false, reason: `Not ${CARD}.` } : { text: `It is ${CARD}.` },
    );
  };

  it.each([
    ['the loop', billing, {}],
    ['default', defaultLoop({ loops: [billing] }), routeTo('billing')],
  ])('covers all that a user says to %s, in prompts, events, the thread and the export', async (_name, loop, forge) => {
    const store = memoryStore();
    const run = await play(loop, `My card is ${CARD}, pay.`, talk, { forge, onEvent, thread: 't', runtime: { store } });
    expect(run.model.prompts.at(-1)).toMatch(
      /My card is \[a card\].+It is \[a card\].+Not \[a card\].+Or use \[a card\]/s,
    );
    const stored = await store.read(run.runId);
    const exported = exportRun(stored);
    const out = [
      sentTo(run.model),
      stored.steps.map(({ events }) => events),
      await store.list(),
      await store.readThread('t'),
      exported,
    ];
    expect(JSON.stringify(out)).not.toContain('2222 3333');
    expect((await replay(loop, parseRun(exported))).text).toContain('replays the same');
  });

  it("covers what reaches a child, by the child's own", async () => {
    const init = () => op.Spawn({ loop: billing, input: 'Pay.', handoff: true });
    const run = await play(
      defineLoop({ name: 'front', instruction: 'Pass on.', children: [billing], init }),
      'Hi.',
      talk,
      { onEvent },
    );
    expect(sentTo(run.model)).toMatch(/^(?!.*2222 3333).*Or use \[a card\]/);
  });

  it.each([{}, { redact: (text) => text.replace('Ann', '[a name]') }])(
    'covers the input that a parent hands on whole (%#)',
    async (config) => {
      const child = defineLoop({ name: 'child', usage: 'Bills.', instruction: 'Help.', ...config });
      const init = ({ input }) => op.Spawn({ loop: child, input, handoff: true });
      const front = defineLoop({ name: 'front', instruction: 'Pass on.', redact, children: [child], init });
      for (const loop of [front, defaultLoop({ loops: [child] }).with({ redact })]) {
        const store = memoryStore();
        const settings = { forge: routeTo('child'), runtime: { store } };
        const run = await play(loop, `Ann has ${CARD}.`, [{ answer: 'Done.' }], settings);
        expect(run.model.prompts.at(-1)).toContain(`${config.redact ? '[a name]' : 'Ann'} has [a card].`);
        const stored = await store.read(run.runId);
        expect(JSON.stringify([sentTo(run.model), stored.steps.map(({ events }) => events)])).not.toContain(
          '2222 3333',
        );
        expect((await replay(loop, parseRun(exportRun(stored)))).text).toContain('replays the same');
      }
    },
  );

  it("doesn't make a child render its system message anew at each turn", async () => {
    const look = defineTool({ name: 'look', description: 'Look.', execute: () => 'Seen.' });
    const child = defineLoop({ name: 'child', instruction: 'Help.', actions: [look] });
    const init = ({ input }) => op.Spawn({ loop: child, input, handoff: true });
    const front = defineLoop({ name: 'front', instruction: 'Pass on.', redact, children: [child], init });
    const { model } = await play(front, 'Hello.', [act('look'), { answer: 'Done.' }]);
    expect(model.requests).toHaveLength(2);
    expect(model.requests[1].messages[0]).toBe(model.requests[0].messages[0]);
  });

  it("covers a shipped loop's own forge calls, and default's router", async () => {
    const turns = [act('find_files')];
    const settings = { attachments: [attachment('a.md', 'Text')], forge: { write_answer: { answer: 'None.' } } };
    const asked = await play(smartQa.with({ redact, maxIterations: 1 }), CARD, turns, settings);
    const routed = await play(defaultLoop().with({ redact }), CARD, [{ answer: 'Hi.' }], { forge: routeTo('none') });
    for (const { model } of [asked, routed]) expect(sentTo(model)).toMatch(/^(?!.*2222 3333).*\[a card\]/);
  });
});

it.each([
  ['fails', { route_request: new ModelError('fatal', 'down') }],
  ['finds no loop', routeTo('none')],
])('default masks the request and its attachments when routing %s', async (_name, forge) => {
  const har = harOf([
    entry('https://a.test/', { headers: { Cookie: 'cart=CANARYcookie' }, text: 'you are CANARYcookie' }),
  ]);
  const attachments = [
    attachment('shop.har', har),
    attachment('a.ts', "const token = 'word', apiKey = 'CANARY12345';"),
  ];
  const turns = [act('read_attachment'), act('read_attachment', { file: 2 }), { answer: 'Seen.' }];
  const run = await play(defaultLoop(), 'Why?\nAuthorization: Bearer CANARYbearer', turns, { forge, attachments });
  expect(run.model.prompts.at(-1)).toMatch(/cart=\[masked\].+token = 'word'/s);
  expect(sentTo(run.model)).not.toContain('CANARY');
});

it("default applies its loops' redact to an attached document", async () => {
  const settings = { forge: routeTo('none'), attachments: [attachment('notes.md', `My card is ${CARD}.`)] };
  const run = await play(
    defaultLoop({ loops: [billing] }),
    'Read.',
    [act('read_attachment'), { answer: 'Seen.' }],
    settings,
  );
  expect(sentTo(run.model)).toMatch(/^(?!.*2222 3333).*My card is \[a card\]/);
});

describe.each(protocols)('a run of http_fuzztest under %s', (protocol) => {
  it('is exported and logged masked, replays, and forks only with its secrets', async () => {
    const [service, store, debug] = [await serve(), memoryStore(), folderWith({})];
    const input = `POST /?id=1&key=CANARYk HTTP/1.1\nAuthorization: Bearer CANARYbearer\nCookie: n=1; s=CANARYc\n\n{"password":"CANARY p"}`;
    const ids = vary('query', { name: 'id', values: [2] });
    const { result } = await fuzz(service, input, [ids, answer], { protocol, runtime: { store, debug } });
    const exported = exportRun(await store.read(result.runId));
    expect(filesIn(debug)).toContain('Bearer [hidden-');
    expect(exported + filesIn(debug)).not.toMatch(/CANARY|Q0FOQVJZ|NBTkFSW|DQU5BUl/);

    const imported = parseRun(exported);
    expect(exportRun(imported)).toBe(exported);
    expect((await replay(httpFuzztest, imported)).text).toContain('replays the same');
    expect((await replay(httpFuzztest.with({ instruction: 'Other.' }), imported)).ok).toBe(false);
    await expect(replay(httpFuzztest, imported, { rerun: true })).rejects.toThrow('Give them again');

    const runtime = createRuntime({ model: scriptedModel([ids, answer], { protocol, forge: forged }) });
    await expect(runtime.fork(httpFuzztest, imported, { turn: 1 })).rejects.toThrow(
      /Give them again.*Bearer \[hidden-2\]/,
    );
    const secrets = ['CANARYk', 'CANARYbearer', '1', 'CANARYc', 'CANARY p'];
    await (await runtime.fork(httpFuzztest, imported, { turn: 1, secrets, effects: 'live' })).result;
    const sent = service.requests.map(({ url, headers, body }) => ({ url, headers, body }));
    expect(sent.slice(2)).toEqual(sent.slice(0, 2));
  });
});

describe('an export', () => {
  const exportOf = async (loop, input, turns, settings) => {
    const store = memoryStore();
    const stored = await store.read((await play(loop, input, turns, { ...settings, runtime: { store } })).runId);
    return { stored, exported: exportRun(stored) };
  };
  const look = (found) =>
    defineTool({
      name: 'look',
      description: 'Looks.',
      params: v.object({ password: v.optional(v.pipe(v.string(), v.regex(/^\w+$/))) }),
      execute: () => found,
    });

  it.each(protocols)(
    "masks the secrets in any loop's options, params and results under %s, and replays",
    async (protocol) => {
      const found = {
        accessToken: 'CANARY0token',
        headers: [['Cookie', 'a=CANARYcookie']],
        log: 'db: postgres://a:CANARYdb@h/x',
      };
      const loop = defineLoop({
        name: 'default',
        instruction: 'Look.',
        actions: [look(found)],
        options: v.object({ apiKey: v.string(), password: v.string() }),
      });
      const turns = [act('look', { password: 'CANARYparam' }), { answer: 'It is CANARY0token.' }];
      const { exported } = await exportOf(loop, 'Look.', turns, {
        protocol,
        options: { apiKey: 'CANARY0key', password: 'default' },
      });
      expect(exported).not.toContain('CANARY');
      expect((await replay(loop, parseRun(exported))).text).toContain('replays the same');
    },
  );

  it('leaves a run with no secret as it is', async () => {
    const found = {
      nextPageToken: 'a1b2c3d4e5f6g7h8',
      key: 'colour',
      sessionId: 7,
      code: 'const token = readToken();',
    };
    const loop = defineLoop({ name: 'plain', instruction: 'Look.', actions: [look(found)] });
    const { stored, exported } = await exportOf(
      loop,
      'Count the tokens: all of them.',
      [act('look'), { answer: 'Seen.' }],
      { protocol: 'tools' },
    );
    expect(parseRun(exported)).toEqual(stored);
  });

  it.each([
    ['levels of nesting', () => `{"steps":${'['.repeat(1e7)}${']'.repeat(1e7)}}`],
    ['million values', () => `{"steps":[${'[[]],'.repeat(4e6)}[]]}`],
  ])('is refused unparsed if it has too many %s', (what, text) => expect(() => parseRun(text())).toThrow(what));
});
