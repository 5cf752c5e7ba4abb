import { ANSWER_NODE, type Run } from 'loopchart';
import { secretsOfRun } from '../runs/secrets.js';
import { screen } from '../terminal/screen.js';
import { inert } from '../terminal/text.js';

/** Half of a line end or of a character, which waits for its other half. */
const UNFINISHED = /[\r\ud800-\udbff]?$/;

/** Writes the run's answer to standard output as it comes. */
export function streamAnswer(run: Run): void {
  const secrets = secretsOfRun(run);
  const shown = new Set<string>();
  let unfinished = '';
  let release: (() => void) | undefined;

  function close(): void {
    if (release) process.stdout.write(`${inert(unfinished)}\n`);
    release?.();
    [release, unfinished] = [undefined, ''];
  }

  run.events$.subscribe((event) => {
    if (event.depth > 0) return;
    if (event.type === 'run.end') close();
    if (!('nodeId' in event) || event.nodeId !== ANSWER_NODE) return;
    if (event.type === 'stream.delta') {
      // Progress would break into the line.
      release ??= screen.pause();
      shown.add(event.streamId);
      const text = unfinished + secrets.maskRedacted(event.text);
      unfinished = UNFINISHED.exec(text.slice(-1))?.[0] ?? '';
      process.stdout.write(inert(text.slice(0, text.length - unfinished.length)));
    }
    if (event.type === 'stream.end') close();
    if (event.type === 'stream.discard' && shown.delete(event.streamId)) {
      close();
      if (!event.staysInMessage) screen.line(screen.paint('dim', '(That was not the answer.)'));
    }
  });
}
