import type { Run, RunEvent } from 'loopchart';
import { secretsOfRun, UNPRINTED } from '../runs/secrets.js';
import { Narrator } from './narrator.js';
import { screen } from './screen.js';
import { oneLine } from './text.js';

const FRAMES = '⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏';
const FRAME_MS = 100;
const TAIL_CHARS = 300;

const DOING: Readonly<Record<string, string>> = {
  init: 'Starting',
  llm: 'Thinking',
  retry: 'Waiting to try again',
  waiting: 'Waiting',
  approval: 'Waiting for approval',
  spin: 'Checking for progress',
  verification: 'Checking the goal',
  reflection: 'Reflecting',
  finalize: 'Finishing',
};

/** Shows a run on standard error as it goes. Gives the function that stops. An answer that is shown as it streams needs no line. */
export function showProgress(run: Run, showsAnswer = false): () => void {
  const narrator = new Narrator(screen.paint, () => screen.columns);
  const secrets = secretsOfRun(run);
  let doing = 'Starting';
  let since = Date.now();
  let tail = '';
  let frame = 0;
  let hasShownRemark = false;

  const note = (event: RunEvent): void => {
    // A line may cut a text, and a stream's deltas may split a secret, so both the event and its lines are masked.
    const shown = UNPRINTED.includes(event.type) ? event : secrets.mask(event);
    if (event.type === 'stream.discard' && event.depth === 0)
      hasShownRemark ||= showsAnswer && event.staysInMessage === true;
    if (event.type === 'state' && event.state === 'llm') hasShownRemark = false;
    // What the model said before a call is also the call's thought, and is shown once.
    const lines = narrator.tell(shown.type === 'action' && hasShownRemark ? { ...shown, thought: undefined } : shown);
    if (!showsAnswer || event.type !== 'action' || event.name !== 'directly_answer')
      for (const line of lines) screen.line(secrets.maskRedacted(line));
    if (event.type === 'stream.delta') tail = (tail + event.text).slice(-TAIL_CHARS);
    if (event.type === 'stream.start') tail = '';
    const next = event.type === 'action' ? oneLine(event.name) : event.type === 'state' && DOING[event.state];
    if (next) [doing, since, tail] = [next, event.at, ''];
  };
  const draw = (): void => {
    const seconds = Math.floor((Date.now() - since) / 1_000);
    const head = seconds > 0 ? `${doing} ${seconds}s` : doing;
    const words = oneLine(secrets.mask(tail)).slice(-Math.max(1, screen.columns - head.length - 8));
    screen.status(
      `  ${screen.paint('cyan', FRAMES.charAt(frame++ % FRAMES.length))} ${head}  ${screen.paint('dim', words)}`,
    );
  };

  const subscription = run.events$.subscribe(note);
  // The timer also keeps the process alive while a handler waits only for its signal.
  const timer = setInterval(screen.isLive ? draw : () => {}, FRAME_MS);
  return () => {
    subscription.unsubscribe();
    clearInterval(timer);
    screen.status(undefined);
  };
}
