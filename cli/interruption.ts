import { EXIT } from './exit.js';
import { screen } from './terminal/screen.js';

/** npm forwards a Ctrl-C that the terminal has already sent, so one key press can arrive twice. */
const ECHO_MS = 100;

/** Aborts on the next Ctrl-C or SIGTERM. The one after that quits the process. It stops listening when `done` aborts. */
export function interruption(done?: AbortSignal): AbortSignal {
  const controller = new AbortController();
  let firstAt: number | undefined;
  const interrupt = (): void => {
    firstAt ??= performance.now();
    if (!controller.signal.aborted) {
      controller.abort();
    } else if (performance.now() - firstAt > ECHO_MS) {
      screen.status(undefined);
      process.exit(EXIT.cancelled);
    }
  };
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  done?.addEventListener('abort', () => process.off('SIGINT', interrupt).off('SIGTERM', interrupt));
  return controller.signal;
}
