import type { AnyLoop, Awaitable } from '../../src/define/context.js';
import type { LiveOptions } from '../../src/run/options.js';
import type { ForkPoint } from '../../src/run/resume/fork.js';
import type { WaitResponse } from '../../src/states/work/perform.js';
import type { StoredRun } from '../../src/store/store.js';
import type { Runs } from '../live/runs.js';
import type { Command, CommandResult } from '../protocol.js';

/** The loop, deps and attachments with which this process started a run, so that a fork can use the same ones. */
export interface RunOrigin extends Omit<LiveOptions, 'signal'> {
  /** The definition of the loop that the run was started with. */
  readonly loop: AnyLoop;
}

/** The page's commands that need a runtime and a loop's definition, neither of which a store holds. */
export interface Callbacks {
  /**
   * Starts a fork, on a runtime that has this visualizer's `watch`, and returns the new run. `origin` is given if this
   * process ran the original.
   */
  readonly fork?: (stored: StoredRun, point: ForkPoint, origin?: RunOrigin) => Awaitable<{ readonly id: string }>;
  /** Answers a wait of a stored run that this process isn't running. */
  readonly respond?: (stored: StoredRun, waitId: string, response: WaitResponse) => Awaitable<unknown>;
  /** Resumes a stored run that was interrupted, or whose wait is past its deadline. */
  readonly resume?: (stored: StoredRun) => Awaitable<unknown>;
  /** Returns the names of the models that the page offers for a fork of this run. */
  readonly models?: (stored: StoredRun) => Awaitable<readonly string[]>;
}

export async function obey(command: Command, runs: Runs, { fork, respond, resume }: Callbacks): Promise<CommandResult> {
  if (command.type === 'break') {
    runs.breakpoints[command.enabled ? 'add' : 'delete'](command.on);
    return {};
  }
  const recording = runs.recording(command.id);
  if (command.type === 'fork') {
    if (!fork) throw new Error('This visualizer has no runtime to fork on. Use visualize(), or give it "fork".');
    const { loop, options } = recording?.watched ?? {};
    const origin = loop && { loop, deps: options?.deps, attachments: options?.attachments };
    const { id } = await fork(await runs.read(command.id), command.point as ForkPoint, origin);
    return { id };
  }
  if (!recording || recording.ended) {
    if (command.type === 'respond' && respond)
      await respond(await runs.read(command.id), command.waitId, command.response);
    else if (command.type === 'resume' && resume) await resume(await runs.read(command.id));
    else throw new Error(`This process isn't running "${command.id}".`);
    return {};
  }

  const { run } = recording.watched;
  if (command.type === 'respond') await run.respond(command.waitId, command.response);
  else if (command.type === 'cancel') run.cancel();
  else if (command.type !== 'steer') recording.gate[command.type]();
  else if (!run.steer(command.text)) throw new Error('The run is already ending, so it has no next turn to steer.');
  return {};
}
