import { exportRun } from '../../src/store/export.js';
import { maskRun } from '../../src/store/mask-run.js';
import type { StoredRun } from '../../src/store/store.js';
import { type CaseDraft, draftCase } from '../case.js';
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
  download(`${nameFile(run)}.html`, documentOf(saved, embeddedText('script'), embeddedText('style')));
}

export function saveAsJson(run: StoredRun): void {
  download(`${nameFile(run)}.json`, exportRun(run));
}

/** The server writes the case, since it has the run's thread and may have its loop. It knows nothing of a run from a file. */
export async function fetchCase(run: StoredRun, isFile: boolean): Promise<CaseDraft> {
  return isFile || boot.run ? draftCase(run) : ask('case', run.summary.id);
}

export function nameFile({ summary }: Pick<StoredRun, 'summary'>): string {
  return `${summary.loop}-${summary.id}`;
}
