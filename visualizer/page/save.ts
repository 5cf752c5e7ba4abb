import { exportRun } from '../../src/store/export.js';
import type { StoredRun } from '../../src/store/store.js';
import { documentOf } from '../document.js';
import { boot, embeddedText } from './boot.js';

/** Long enough for the browser to have begun the download. */
const URL_LIFE_MS = 60_000;

/** Whatever the content is, the browser saves it and never shows it. */
export function download(name: string, content: string): void {
  const href = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), URL_LIFE_MS);
}

/** This very page, with the run inside and without the server's address or token. */
export function saveAsHtml(run: StoredRun): void {
  const saved = { ...boot, can: { fork: false, respond: false }, run };
  download(`${nameOf(run)}.html`, documentOf(saved, embeddedText('script'), embeddedText('style')));
}

export function saveAsJson(run: StoredRun): void {
  download(`${nameOf(run)}.json`, exportRun(run));
}

function nameOf({ summary }: StoredRun): string {
  return `${summary.loop}-${summary.id}`;
}
