import { addUsage, type Usage } from '../../machines/outcome.js';
import type { RunWait } from '../../machines/thread.js';
import type { RunEvent } from '../define/events.js';
import { withoutUndefined } from '../define/json/copy.js';
import { pushJoined } from '../define/text-stream.js';
import { diff } from './delta.js';
import type { Checkpoint } from './steps.js';
import { collectTree, isEnded } from './steps.js';
import type { RunSummary, Step } from './store.js';
import { asStored } from './upgrade.js';

const SUMMARY_INPUT_CHARS = 200;
/** A command is sent again only within moments, so only this many of the latest ids are kept. */
const REMEMBERED_COMMANDS = 32;

export type Recorded = { readonly step: Step; readonly summary: RunSummary };

/** Returns the `waits` and the `deadline` for the summary of a tree that stands at these checkpoints. */
export function summarizeWaits(standing: Iterable<Checkpoint>): Pick<RunSummary, 'waits' | 'deadline'> {
  const waits: RunWait[] = [];
  for (const { context } of standing)
    if (context.wait) waits.push({ ...context.wait, runId: context.run.id, loop: context.run.loop });
  if (waits.length === 0) return {};
  const deadlines = waits.flatMap(({ deadline }) => deadline ?? []);
  return deadlines.length > 0 ? { waits, deadline: Math.min(...deadlines) } : { waits };
}

/** Turns a session's checkpoints and events into steps. */
export class Recorder {
  readonly #last = new Map<string, Checkpoint>();
  #events: RunEvent[] = [];
  #root: Checkpoint | undefined;
  readonly #startedAt: number;
  #commands: readonly string[] | undefined;

  /** For a run that is resumed, pass the checkpoints that its stored steps end in, and its summary. */
  constructor(standing: readonly Checkpoint[] = [], stored?: Pick<RunSummary, 'startedAt' | 'commands'>) {
    for (const checkpoint of standing) this.#last.set(checkpoint.context.run.id, checkpoint);
    this.#root = standing[0];
    this.#startedAt = stored?.startedAt ?? Date.now();
    this.#commands = stored?.commands;
  }

  hasApplied(command: string): boolean {
    return this.#commands?.includes(command) ?? false;
  }

  get hasEnded(): boolean {
    return this.#root !== undefined && isEnded(this.#root.phase);
  }

  event(event: RunEvent): void {
    if (event.type === 'op') {
      // The event is stored without `vars`, which the delta has. Otherwise a growing list would be written whole at
      // every step.
      const { vars: _vars, ...rest } = event;
      this.#events.push(rest);
    } else {
      pushJoined(this.#events, event);
    }
  }

  checkpoint(checkpoint: Checkpoint): Recorded {
    const { phase, context, command } = checkpoint;
    if (command) this.#commands = [...(this.#commands ?? []), command].slice(-REMEMBERED_COMMANDS);
    const runId = context.run.id;
    const last = this.#last.get(runId)?.context;
    const delta = diff(last && asStored(last), context);
    if (isEnded(phase)) this.#last.delete(runId);
    else this.#last.set(runId, checkpoint);
    if (!context.run.parentId) this.#root = checkpoint;
    return this.#record(checkpoint, delta, 'running');
  }

  /** Makes a step that changes nothing, to store the events that came after the last checkpoint. */
  flush(unended: 'running' | 'waiting' = 'waiting'): Recorded | undefined {
    return this.#root && this.#record({ ...this.#root, cause: 'flush' }, [], unended);
  }

  /** Like `flush`, but with each run's whole context, so that a reader needs no earlier step. */
  restate(): Recorded[] {
    if (!this.#root || this.#events.length === 0) return [];
    return collectTree(this.#last, this.#root.context.run.id).map((checkpoint) =>
      this.#record({ ...checkpoint, cause: 'flush' }, diff(undefined, asStored(checkpoint.context)), 'waiting'),
    );
  }

  /** About how many characters `restate` would write. */
  get chars(): number {
    return JSON.stringify([...this.#last.values()]).length;
  }

  /** Adds up the whole tree's usage. A parent's meter includes a child's only once that child has ended. */
  #sumUsage(): Usage {
    const root = (this.#root as Checkpoint).context;
    let { usage } = root.meter;
    for (const { context } of this.#last.values())
      if (context.run.parentId) usage = addUsage(usage, context.meter.usage);
    return usage;
  }

  #record(
    { context: moved, command: _command, ...position }: Checkpoint,
    delta: Step['delta'],
    unended: 'running' | 'waiting',
  ): Recorded {
    const { phase, context } = this.#root as Checkpoint;
    const { id, loop, input, redactedInput = input, thread, forkedIn, memoryScope, meta } = context.run;
    const step = { runId: moved.run.id, ...position, delta, at: Date.now(), events: this.#events };
    this.#events = [];
    const summary = withoutUndefined({
      id,
      loop,
      input: redactedInput.slice(0, SUMMARY_INPUT_CHARS),
      status: isEnded(phase) ? phase : unended,
      reason: isEnded(phase) ? context.outcome?.reason : undefined,
      iterations: context.iteration,
      usage: this.#sumUsage(),
      startedAt: this.#startedAt,
      updatedAt: step.at,
      thread,
      forkedIn,
      memoryScope,
      meta,
      earlier: context.background.thread,
      steers: (!isEnded(phase) && context.steering.pending.length) || undefined,
      commands: this.#commands,
      ...summarizeWaits(this.#last.values()),
    });
    return { step, summary };
  }
}
