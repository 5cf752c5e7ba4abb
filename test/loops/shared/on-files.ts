import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { createRuntime, defineLoop, op } from 'loopchart';
import { scriptedModel } from 'loopchart/testing';
import { onTestFinished } from 'vitest';

export const protocols = ['text', 'tools', 'schema'];

/** A folder that lasts as long as the test. Its parent is the test's too, so `../x` names a file outside. */
export function folderWith(files) {
  const parent = realpathSync(mkdtempSync(join(tmpdir(), 'loopchart-')));
  onTestFinished(() => rmSync(parent, { recursive: true, force: true }));
  const dir = join(parent, 'project');
  mkdirSync(dir);
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content);
  }
  return dir;
}

/** The ways that people save one text. */
export const savedAs = {
  crlf: (text) => text.replaceAll('\n', '\r\n'),
  bom: (text) => `\ufeff${text}`,
  'utf-16le': (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le'),
  'utf-16be': (text) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
};

export const act = (action, params = {}, blocks = undefined) => ({ action, params, blocks });

export const attachment = (name, text) => ({ name, open: () => new Blob([text]).stream() });

/** Runs a loop to its end on a script, which must be used up. `onEvent` gets each event and the run. */
export async function play(loop, input, turns, { protocol, forge, loops, onEvent, runtime, ...runOptions } = {}) {
  const model = scriptedModel(turns, { protocol, forge, loops });
  const run = createRuntime({ model, ...runtime }).run(loop, input, runOptions);
  const events = [];
  run.events$.subscribe((event) => {
    events.push(event);
    onEvent?.(event, run);
  });
  const result = await run.result;
  model.assertDone();
  const of = (type) => events.filter((event) => event.type === type);
  const feedback = of('op').flatMap((event) => (event.iteration > 0 && event.feedback ? event.feedback : []));
  return { ...result, model, of, feedback, rejections: of('retry').map((event) => event.reason) };
}

/** A parent that hands its input to `loop`, and ends as that does. */
export const parentOf = (loop, options) =>
  defineLoop({
    name: 'parent',
    instruction: 'Delegate.',
    children: [loop],
    init: ({ input }) => op.Spawn({ loop, input, options }),
    join: ({ children: [{ answer, error }] }) => (error ? op.Fail(error, { answer }) : op.Exit({ answer })),
  });
