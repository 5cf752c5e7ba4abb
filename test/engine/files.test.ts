import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createRuntime, defineLoop, exportRun, ModelError, memoryStore, op, parseRun, replay } from 'loopchart';
import { defaultLoop } from 'loopchart/loops';
import { fileAttachment, spoolAttachment } from 'loopchart/node';
import { sqliteStore } from 'loopchart/sqlite';
import { scriptedModel } from 'loopchart/testing';
import { describe, expect, onTestFinished, test } from 'vitest';
import { serve as serveProvider } from '../ai-sdk/wires.js';
import { serve } from '../openai/serve.js';
import { action, follow, loopWith, next, noting, play } from './harness.js';

const png = (text) => Buffer.concat([Buffer.from('89504e470d0a1a0a', 'hex'), Buffer.from(`pixels of ${text}`)]);
const base64 = (text) => png(text).toString('base64');
const picture = (text) => ({ name: `${text}.png`, mediaType: 'image/png', base64: base64(text) });
const upload = (text, more) => ({
  name: `${text}.png`,
  mediaType: 'image/png',
  open: () => new Blob([png(text)]).stream(),
  ...more,
});
const seeing = { accepts: ['image/*', 'application/pdf'] };
const ok = { answer: 'ok' };

const shownIn = ({ messages }) => messages.flatMap(({ files = [] }) => files.map(({ name }) => name));
const warningsOf = (events) => events.of('warning').map(({ message }) => message);
const shoot = action('shoot', ({ iteration }) =>
  op.Continue({ feedback: 'Shot.', files: [picture(`shot${iteration}`)] }),
);
const camera = (config) => loopWith({ actions: [shoot], ...config });
const shooting = { action: 'shoot' };

function folder() {
  const dir = mkdtempSync(join(tmpdir(), 'loopchart-files-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

describe('an attachment', () => {
  test('gets its media type from its bytes, else from its name', async () => {
    const dir = folder();
    const files = { 'a.jpg': png('a'), scan: '%PDF-1.7', 'b.HEIC': 'ftyp', 'c.log': 'GIF is a format' };
    for (const [name, bytes] of Object.entries(files)) writeFileSync(join(dir, name), bytes);
    const piped = await spoolAttachment(
      'stdin',
      (async function* () {
        yield png('b');
      })(),
    );
    onTestFinished(piped.close);
    const attachments = [...Object.keys(files).map((name) => fileAttachment(join(dir, name))), piped];
    expect(attachments.map(({ mediaType }) => mediaType)).toEqual([
      'image/png',
      'application/pdf',
      'image/heic',
      undefined,
      'image/png',
    ]);
  });

  test("is shown with the input in every turn, and its bytes stay out of the run's record", async () => {
    const store = memoryStore();
    const attachments = [upload('cat'), upload('notes', { mediaType: 'text/plain' })];
    const { model, events } = await play(loopWith(), [noting('a'), ok], {
      script: seeing,
      runtime: { store },
      run: { id: 'r', attachments },
    });
    for (const { messages } of model.requests) {
      expect(messages[1]).toMatchObject({ content: expect.stringContaining('cat.png'), files: [picture('cat')] });
    }
    expect(JSON.stringify([store.read('r'), events])).not.toContain(base64('cat'));
    expect(warningsOf(events)).toEqual([]);
    expect(await replay(loopWith(), store.read('r'), { attachments })).toMatchObject({ ok: true });
  });

  test.each([
    ['the model takes no pictures', {}, {}, upload('cat'), "doesn't accept image/png"],
    ['the loop has redact', { redact: (text) => text }, seeing, upload('cat'), '"showAttachments" is off'],
    ['the loop says so', { showAttachments: false }, seeing, upload('cat'), '"showAttachments" is off'],
    ['it is empty', {}, seeing, upload('cat', { open: () => new Blob([]).stream() }), 'it is empty'],
    [
      'it has no end',
      {},
      seeing,
      upload('cat', { open: () => new ReadableStream({ pull: (out) => out.enqueue(new Uint8Array(2 ** 20)) }) }),
      '20 MiB',
    ],
  ])('is named to the model, and in one warning, when %s', async (_, config, script, attachment, why) => {
    const { model, events, result } = await play(loopWith(config), [noting('a'), ok], {
      script,
      run: { attachments: [attachment] },
    });
    expect([result.status, model.requests.flatMap(shownIn)]).toEqual(['completed', []]);
    expect(model.requests[1].messages[1].content).toMatch(new RegExp(`"cat.png" can't be shown to you: .*${why}`));
    expect(warningsOf(events)).toEqual([expect.stringContaining(why)]);
  });

  test.each([
    [{}, {}, ['cat.png']],
    [{ redact: (text) => text }, {}, []],
    [{ redact: (text) => text, showAttachments: true }, {}, ['cat.png']],
    [{ showAttachments: true }, { redact: (text) => text }, []],
  ])("reaches a child as far as its parent's word and its own allow: %#", async (above, below, shown) => {
    const child = defineLoop({ name: 'child', instruction: 'Look.', ...below });
    const parent = loopWith({
      children: [child],
      init: () => op.Spawn({ loop: child, input: 'x', handoff: true }),
      ...above,
    });
    const { model } = await play(parent, [ok], { script: seeing, run: { attachments: [upload('cat')] } });
    expect(shownIn(model.requests[0])).toEqual(shown);
  });
});

describe("an op's files", () => {
  test.each([
    ['text', 'user'],
    ['tools', 'tool'],
  ])('come with the result under %s, with or without a store', async (protocol, role) => {
    for (const store of [undefined, memoryStore()]) {
      const { model } = await play(camera({ reactive: 'Go on.' }), [shooting, ok], {
        script: { ...seeing, protocol },
        runtime: { store },
      });
      expect(model.requests[1].messages[3]).toMatchObject({ role, files: [picture('shot1')] });
    }
  });

  test('of calls side by side, and of init, each keep their place', async () => {
    const side = (name) => action(name, () => op.Continue({ files: [picture(name)] }), { parallel: true });
    const loop = loopWith({
      actions: [side('left'), side('right')],
      init: () => op.Continue({ files: [picture('map')] }),
    });
    const script = { ...seeing, protocol: 'tools' };
    const { model } = await play(loop, [[{ action: 'left' }, { action: 'right' }], ok], {
      script,
      runtime: { store: memoryStore() },
    });
    expect(model.requests[1].messages.map(({ files }) => files?.[0].name)).toEqual([
      undefined,
      'map.png',
      undefined,
      'left.png',
      'right.png',
    ]);
  });

  test('are stored once, and shown after a restart, in a fork and in no replay', async () => {
    const path = join(folder(), 'runs.db');
    const noise = Buffer.concat([
      png(''),
      ...Array.from({ length: 8 }, () => crypto.getRandomValues(new Uint8Array(65_536))),
    ]);
    const file = { ...picture('noise'), base64: noise.toString('base64') };
    const loop = loopWith({
      actions: [action('shoot', () => op.Continue({ files: [file] })), action('ask', () => op.Wait({ question: '?' }))],
    });
    const first = sqliteStore(path);
    const run = createRuntime({
      model: scriptedModel([shooting, shooting, shooting, { action: 'ask' }], seeing),
      store: first,
    }).run(loop, 'x', { id: 'r' });
    const { waitId } = await next(run, ({ type }) => type === 'wait');
    await run.detach();
    await first.close();
    expect(readFileSync(path).length).toBeLessThan(noise.length * 1.5);

    const [store, model] = [sqliteStore(path), scriptedModel(() => ok, seeing)];
    onTestFinished(() => store.close());
    const runtime = createRuntime({ model, store });
    await (await runtime.respond(loop, 'r', waitId, { text: 'Go on.' })).result;
    await (await runtime.fork(loop, 'r', { turn: 2 })).result;
    expect(model.requests.map(({ messages }) => messages.flatMap(({ files = [] }) => files))).toEqual([
      [file, file, file],
      [file],
    ]);
    expect(await replay(loop, await store.read('r'), { rerun: true })).toMatchObject({ ok: true });
  });

  test('of a long run leave in large steps, and the latest stay', async () => {
    const { model, events } = await play(camera(), [...Array(32).fill(shooting), ok], {
      script: seeing,
      run: { attachments: [upload('cat')] },
    });
    const shown = model.requests.map(shownIn);
    expect(Math.max(...shown.map(({ length }) => length))).toBe(20);
    expect(new Set(shown.slice(1).map((names) => names.slice(0, 2).join()))).toEqual(
      new Set(['shot1', 'shot11', 'shot21'].map((name) => `cat.png,${name}.png`)),
    );
    expect(shown.at(-1).at(-1)).toBe('shot32.png');
    expect(model.prompts.at(-1)).toContain('"shot1.png" is no longer shown');
    expect(warningsOf(events)).toEqual([]);
  });

  test.each([
    [{ base64: 'not base64!' }, 'not base64'],
    [{ mediaType: 'audio/wav', base64: 'AAAA' }, "doesn't accept audio/wav"],
  ])('that are of no use fail nothing: %j', async (wrong, why) => {
    const loop = loopWith({
      actions: [action('shoot', () => op.Continue({ files: [{ ...picture('a'), ...wrong }] }))],
    });
    const { result, events, model } = await play(loop, [shooting, ok], { script: seeing });
    expect([result.status, warningsOf(events)]).toEqual(['completed', [expect.stringContaining(why)]]);
    expect(model.prompts[1]).toContain(why);
  });

  test('must have a name, a type and data', async () => {
    const loop = loopWith({
      actions: [action('shoot', () => op.Continue({ files: [{ name: 'a.png', data: 'AAAA' }] }))],
    });
    expect((await play(loop, [shooting])).result.error.message).toMatch(/A file of the handler.*"data"/i);
  });

  test('are named to a fallback that takes none, and shown again to the model that does', async () => {
    const main = scriptedModel([shooting, new ModelError('transient', 'Busy.'), ok], seeing);
    const spare = scriptedModel([shooting], { name: 'spare' });
    const { events } = await play(camera(), [], { runtime: { model: [main, spare] } });
    expect(spare.prompts[0]).toContain(`"shot1.png" can't be shown`);
    expect(shownIn(main.requests[2])).toEqual(['shot1.png', 'shot2.png']);
    expect(warningsOf(events)).toEqual([expect.stringContaining('spare')]);
  });
});

describe('a server that refuses pictures', () => {
  const picturesIn = ({ body }) => JSON.stringify(body).match(/"type":"image(_url)?"/g)?.length ?? 0;

  test.each([
    [400, 'unknown variant `image_url`, expected `text`'],
    [404, 'No endpoints found that support image input'],
    [500, 'image input is not supported - hint: you may need to provide the mmproj'],
    [413, ''],
  ])('with %i is asked again without them, at no cost in attempts', async (status, message) => {
    const { model, server } = await serve([{ status, body: { error: { message } } }, noting('a'), ok]);
    const run = createRuntime({ model }).run(loopWith({ maxAttempts: 1 }), 'x', { attachments: [upload('cat')] });
    const events = follow(run);
    expect((await run.result).answer).toBe('ok');
    expect(server.requests.map(picturesIn)).toEqual([1, 0, 0]);
    expect(server.prompts.at(-1)).toContain('the server refused it');
    expect(warningsOf(events)).toEqual([expect.stringContaining('cat.png')]);
  });

  test('loses only the one that it objects to', async () => {
    const call = (id) => ({ calls: [{ id, name: 'shoot', args: {} }] });
    const refusal = {
      status: 400,
      body: { type: 'error', error: { type: 'invalid_request_error', message: 'Could not process image' } },
    };
    const { model, requests } = await serveProvider('anthropic', [
      call('a'),
      call('b'),
      refusal,
      call('c'),
      { text: 'ok' },
    ]);
    expect((await createRuntime({ model }).run(camera(), 'x').result).answer).toBe('ok');
    expect(requests.map(picturesIn)).toEqual([0, 1, 2, 1, 2]);
  });

  test('and everything else still fails the run, with its own words', async () => {
    const { model, server } = await serve(() => ({
      status: 400,
      body: { error: { message: 'temperature is out of range' } },
    }));
    const result = await createRuntime({ model }).run(loopWith(), 'x', { attachments: [upload('cat')] }).result;
    expect([result.error.message, server.requests.length]).toEqual([expect.stringContaining('temperature'), 2]);
  });
});

test.each([undefined, memoryStore()])(
  'a later message begins with the pictures of earlier ones, each shown once: %#',
  async (store) => {
    const model = scriptedModel([shooting, ok, ok, ok], seeing);
    const runtime = createRuntime({ model, store });
    const say = (attachments) => runtime.run(camera(), 'Look.', { thread: 't', attachments }).result;
    await say([upload('cat')]);
    await say();
    await say([upload('dog')]);
    const [, first, second, third] = model.requests;
    expect(second.messages.slice(0, first.messages.length)).toEqual(first.messages);
    expect([second, third].map(shownIn)).toEqual([
      ['cat.png', 'shot1.png'],
      ['cat.png', 'shot1.png', 'dog.png'],
    ]);
  },
);

test('a fork whose effects are recorded shows the recorded picture', async () => {
  const { runtime, model } = await play(camera(), [shooting, ok, shooting, ok], {
    script: seeing,
    runtime: { store: memoryStore() },
    run: { id: 'r' },
  });
  const blind = camera({ actions: [shoot.with({ handle: () => op.Continue() })] });
  await (await runtime.fork(blind, 'r', { turn: 1, effects: 'recorded' })).result;
  expect(model.requests[3].messages[3].files).toEqual([picture('shot1')]);
});

test('the default loop shows a picture to the model that takes the task, and says that it is not masked', async () => {
  const forge = { route_request: new Error('No router.') };
  const { model, events } = await play(defaultLoop({ loops: [] }), [ok], {
    script: { ...seeing, forge },
    run: { attachments: [upload('cat')] },
  });
  expect(shownIn(model.requests.at(-1))).toEqual(['cat.png']);
  expect(warningsOf(events).filter((text) => text.includes('cat.png'))).toEqual([
    expect.stringContaining("can't be masked"),
  ]);
});

test("the exports of a picture's run and of its follow-up replay without the picture", async () => {
  const store = memoryStore();
  const runtime = createRuntime({ model: scriptedModel([shooting, ok, ok], seeing), store });
  await runtime.run(camera(), 'Look.', { id: 'first', thread: 't', attachments: [upload('cat')] }).result;
  await runtime.run(camera(), 'And?', { id: 'second', thread: 't' }).result;
  for (const id of ['first', 'second']) {
    const exported = parseRun(exportRun(store.read(id)));
    expect((await replay(camera(), exported)).text).toContain('replays the same');
    expect(await replay(camera({ showAttachments: false }), exported)).toMatchObject({ ok: false });
  }
});
