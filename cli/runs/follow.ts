// Takes a run from its start to its last line of output. `run`, `resume`, `respond` and `fork` all come through here.

import type { Run, RunResult } from 'loopchart';
import { onAbort, waitForAbort } from '../../src/define/abort.js';
import type { ContinueFlags } from '../flags.js';
import { interruption } from '../interruption.js';
import { describeWait, Person } from '../terminal/ask.js';
import { duration } from '../terminal/outcome.js';
import { showProgress } from '../terminal/progress.js';
import { screen } from '../terminal/screen.js';
import { shellCommand } from '../terminal/text.js';
import { answerWaits } from './answer-waits.js';
import type { Archive } from './archive.js';
import type { BuildConfig } from './build-config.js';
import { reportResult, reportWaiting } from './report.js';
import { printable, secretsOfRun } from './secrets.js';
import { type Setup, setUp } from './setup.js';

export interface Job {
  readonly config: BuildConfig;
  readonly archive: Archive | undefined;
  readonly flags: ContinueFlags;
  /** Flags that aren't in the run's record, and so must be in the command that answers it. */
  readonly unrecorded?: readonly string[];
  /** The model calls that the run made in other processes. */
  readonly earlierCalls?: number;
  start(setup: Setup): Promise<Run<object, unknown>>;
}

export async function follow(job: Job): Promise<void> {
  const { config, archive, flags } = job;
  const viewer = flags.view ? await (await import('./viewer.js')).startViewer(archive, flags) : undefined;
  const setup = await setUp(config, archive, viewer && [viewer.watch]);
  try {
    const signal = interruption();
    const run = (await job.start(setup)) as Run;
    viewer?.adopt(run, setup);
    setup.announce(run.id);
    if (viewer) screen.line(`Visualizer: ${screen.paint('cyan', viewer.url)}`);
    const startedAt = performance.now();
    let calls = job.earlierCalls ?? 0;
    run.events$.subscribe(({ type }) => type === 'model.call' && calls++);
    const result = await attend(run, job, signal);
    await conclude(run, result, job, calls, [
      duration(performance.now() - startedAt),
      ...(setup.hasModel ? [] : ['no LLM was used']),
    ]);
    if (viewer && !signal.aborted) {
      screen.line(screen.paint('dim', 'The visualizer is still open. Press Ctrl-C to close it.'));
      await waitForAbort(signal);
    }
  } finally {
    await viewer?.close();
    await setup.close();
  }
}

/** The result, or nothing once the run can only wait and nobody here will answer. */
export async function attend(
  run: Run,
  { archive, flags }: Pick<Job, 'archive' | 'flags'>,
  signal: AbortSignal,
  { person, showsAnswer }: { person?: Person; showsAnswer?: boolean } = { person: Person.find() },
): Promise<RunResult | undefined> {
  const stop = showProgress(run, showsAnswer);
  // A run's own `signal` option would stop counting once it has waited.
  const stopListening = onAbort(signal, () => {
    screen.line(screen.paint('yellow', 'Cancelling. Press Ctrl-C again to quit at once.'));
    run.cancel();
  });
  const result = await new Promise<RunResult | undefined>((resolve) => {
    const later = archive !== undefined || flags.view === true;
    answerWaits(run, { person, later }, signal, async (wait) => {
      if (flags.view) screen.line(`\n${describeWait(wait, screen.paint)}\n  Answer it in the visualizer.\n`);
      else if ((await run.settled).status === 'waiting' && !signal.aborted) resolve(undefined);
    });
    void run.result.then(resolve);
  });
  stopListening();
  stop();
  return result;
}

async function conclude(
  run: Run,
  result: RunResult | undefined,
  job: Job,
  calls: number,
  facts: readonly string[],
): Promise<void> {
  const { archive, flags, unrecorded = [] } = job;
  const again = archive ? ['--store', archive.path, ...unrecorded] : [];
  if (result) {
    reportResult(printable(result, secretsOfRun(run)), flags, facts, calls);
    if (result.reason === 'store_error')
      screen.line(`  To go on: ${shellCommand(['loopchart', 'resume', run.id, ...again])}`);
  } else {
    reportWaiting(run.id, secretsOfRun(run).maskRedacted(run.waits), flags, again);
    run.detach();
    await run.result;
  }
}
