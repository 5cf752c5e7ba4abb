// Answers a run's waits at the terminal. An approval shows the action's params in full, and is asked again after an
// edit.
import { type OpenWait, op, RespondError, type Run, type WaitResponse } from 'loopchart';
import pLimit from 'p-limit';
import { isForPerson } from '../../machines/wait.js';
import { isPutToPerson, NO_PAGE, type Person } from '../terminal/ask.js';
import { screen } from '../terminal/screen.js';
import { oneLine } from '../terminal/text.js';

export interface Answerers {
  readonly person: Person | undefined;
  /** Whether an answer can come some other way: from a later command, or from the visualizer. */
  readonly later: boolean;
}

/**
 * Puts a run's waits to the person, one at a time. `onLeft` is called when nobody here is going to answer the one
 * that is open.
 */
export function answerWaits(
  run: Run,
  { person, later }: Answerers,
  signal: AbortSignal,
  onLeft: (wait: OpenWait) => void,
): void {
  const asking = new Map<string, AbortController>();
  const inTurn = pLimit(1);
  let present = person;
  const open = (waitId: string): OpenWait | undefined => run.waits.find((wait) => wait.waitId === waitId);

  async function answer(waitId: string, ended: AbortSignal): Promise<void> {
    const wait = open(waitId);
    if (!wait || ended.aborted) return;
    const given = isPutToPerson(wait) ? await present?.ask(wait, ended) : undefined;
    if (ended.aborted || !open(waitId)) return;
    if (!given && isForPerson(wait)) present = undefined;
    const response = given ?? (later ? undefined : refusal(wait));
    if (!response) return later ? onLeft(wait) : undefined;
    const problem = await tryResponse(run, waitId, response);
    if (problem === undefined) return;
    screen.line(`  ${screen.paint('red', '✗')} ${oneLine(problem)}`);
    if (given) await answer(waitId, ended);
  }

  run.events$.subscribe((event) => {
    if (event.type === 'wait.end') asking.get(event.waitId)?.abort();
    if (event.type === 'wait.end') asking.delete(event.waitId);
    if (event.type !== 'wait') return;
    const controller = new AbortController();
    asking.set(event.waitId, controller);
    inTurn(() => answer(event.waitId, AbortSignal.any([controller.signal, signal]))).catch((thrown: Error) =>
      screen.line(oneLine(thrown.message)),
    );
  });
}

/** Gives the reason if the wait has refused the response, and so is still open. */
export async function tryResponse(run: Run, waitId: string, response: WaitResponse): Promise<string | undefined> {
  try {
    await run.respond(waitId, response);
    return undefined;
  } catch (thrown) {
    if (thrown instanceof RespondError && thrown.code === 'invalid') return thrown.message;
    throw thrown;
  }
}

/** A wait with a deadline ends by itself, unless it is an approval or a page's tool, which are better refused at once. */
export function refusal(wait: OpenWait): WaitResponse | undefined {
  const why = 'nobody is at a terminal, and --no-store leaves no run to answer later';
  if (wait.kind === 'approval') {
    screen.line(`    ${screen.paint('yellow', '!')} ${oneLine(wait.action)} needs approval, but ${why}.`);
    return { approved: false, reason: 'Nobody is there to approve it.' };
  }
  if (wait.kind === 'client') return NO_PAGE;
  if (wait.deadline !== undefined) return undefined;
  return wait.kind === 'question'
    ? op.Fail(`The loop asked "${wait.question}", but ${why}.`)
    : op.Fail('The loop waits for a job, but --no-store leaves no run to answer later.');
}
