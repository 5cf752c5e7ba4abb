import { exportRun } from '../../src/store/export.js';
import { maskRun, secretsOf } from '../../src/store/mask-run.js';
import { checkpointsOf, standingOf } from '../../src/store/steps.js';
import type { StoredRun } from '../../src/store/store.js';
import { documentOf } from '../document.js';
import { boot, embeddedText } from './boot.js';
import { ask } from './server.js';

/** Long enough for the browser to have begun the download. */
const URL_LIFE_MS = 60_000;

/** Whatever the content is, the browser saves it and never shows it. */
export function download(name: string, content: string): void {
  const href = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), URL_LIFE_MS);
}

/** This very page, with the run inside masked, and without the server's address or token. */
export function saveAsHtml(run: StoredRun): void {
  const saved = { ...boot, can: { fork: false, respond: false, resume: false }, run: maskRun(run) };
  download(`${nameOf(run)}.html`, documentOf(saved, embeddedText('script'), embeddedText('style')));
}

export function saveAsJson(run: StoredRun): void {
  download(`${nameOf(run)}.json`, exportRun(run));
}

/** What the run was given, with its answer as the one expected. */
export async function saveAsCase(whole: StoredRun): Promise<void> {
  const run = maskRun(whole);
  const { id, thread, meta } = run.summary;
  const [first] = checkpointsOf(run.steps);
  const [last] = standingOf(run.steps);
  if (!first || !last) return;
  const { input, givenVars = [] } = first.context.run;
  const { outcome, background } = last.context;
  const digests = thread && !boot.run ? await ask('thread', thread) : [];
  const place = digests.findIndex((digest) => digest.id === id);
  const history = digests
    .filter(({ withdrawn }, index) => index < place && !withdrawn)
    .flatMap(({ input: text, answer }) => [
      { role: 'user', text },
      ...(answer ? [{ role: 'assistant', text: answer }] : []),
    ]);
  const parts = {
    options: first.context.options,
    // A fork's first step is in mid-run.
    vars: meta?.forkOf ? {} : Object.fromEntries(givenVars.map((name) => [name, first.context.vars[name]])),
    attachments: background.attachments?.map(({ ref, name }) => ref ?? name) ?? [],
    history: secretsOf(whole).learn(history).mask(history),
  };
  const given = Object.entries(parts).filter(([, part]) => Object.keys(part).length > 0);
  const saved = {
    name: nameOf(run),
    input,
    expected: outcome?.output ?? outcome?.answer,
    ...Object.fromEntries(given),
  };
  download(`${nameOf(run)}.case.json`, `${JSON.stringify(saved, null, 2)}\n`);
}

function nameOf({ summary }: StoredRun): string {
  return `${summary.loop}-${summary.id}`;
}
