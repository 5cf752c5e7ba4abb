import { isLoop, maskSecrets } from 'loopchart';
import type { Catalogue } from './catalogue.js';

/** Until a loop is chosen, a request may be meant for any of them, and a thread has it by then. */
export function redactOfAll(catalogue: Catalogue): (text: string) => string {
  const own = catalogue.ofKind('loop').flatMap(({ loop }) => (isLoop(loop) && loop.config.redact) || []);
  const all = [...new Set(own.filter((redact) => redact !== maskSecrets)), maskSecrets];
  return (text) => all.reduce((rest, redact) => redact(rest), text);
}
