// What a stage has to work with. Stages run where the definitions, models and deps are; the chart may run elsewhere.
import type { JsonObject } from '../../../machines/json.js';
import type { LoopContext, RecordedCall } from '../../../machines/loop/context.js';
import type { GuardPlace } from '../../../machines/loop/position.js';
import type { Outcome } from '../../../machines/outcome.js';
import type { Artifact, Attachment, Awaitable } from '../../define/context.js';
import type { GuardSpec } from '../../define/guard.js';
import type { LoopSpec } from '../../define/loop.js';
import type { Model, ModelRequest } from '../../define/model.js';
import { contextTokensOf } from '../../model/prompt/tokens.js';
import { listAllModels, type Tiers } from '../../model/tiers.js';
import type { Memory } from '../../store/memory/memory.js';
import type { ThreadLink } from '../../store/thread/thread-link.js';
import type { RunThreadView } from '../../store/thread/view.js';
import type { StageIO } from './perform.js';
import type { Screen } from './screen.js';

/**
 * A function that saves an artifact, for a runtime's `artifacts`. What it returns becomes the `path` of the `artifact`
 * event.
 */
export type ArtifactSink = (artifact: Artifact & { readonly runId: string }) => Awaitable<string | undefined>;

/** The bytes of files, by their SHA-256. */
export interface Blobs {
  /** Stores a file's bytes. It is missing if the runtime has no store. */
  readonly keep?: (hash: string, bytes: Uint8Array) => void;
  read(hash: string): Awaitable<Uint8Array | undefined>;
}

/** The live things that a tree of runs shares. None of them enters the chart. */
export interface Resources {
  readonly root: LoopSpec;
  readonly tiers: Tiers;
  /** The runtime's guards, which every loop has. */
  readonly guards: readonly GuardSpec[];
  /** The run's `deps`. They are replaced when a later request answers a wait and brings its own. */
  deps: unknown;
  /** The run's attachments. They are replaced when a message with none inherits those of an earlier message. */
  attachments: readonly Attachment[];
  /** The root run's `meta`. */
  readonly meta?: JsonObject;
  /** Whether to note attachments' hashes, so that a resumed run can tell if they changed. */
  readonly durable: boolean;
  /** Set in a fork whose effects are recorded. */
  readonly recorded?: readonly RecordedCall[];
  /** Set in a fork in which only loops with `finalizeInForks` run `finalize`. */
  readonly skipsFinalize?: true;
  readonly artifacts?: ArtifactSink;
  readonly blobs?: Blobs;
  readonly memory?: Memory;
  readonly thread?: ThreadLink;
  /** What came before the run: in its thread, or in the `history` that it was given. */
  readonly conversation?: { readonly view: RunThreadView };
}

export type Deferred = (outcome: Outcome<unknown>) => unknown;

export interface StageEnv {
  readonly context: LoopContext;
  /** Set in a group of guards. */
  readonly post?: GuardPlace;
  /** The ancestors' contexts, if the run has guards of theirs. */
  readonly above?: readonly LoopContext[];
  readonly loop: LoopSpec;
  readonly screen: Screen;
  /** The loops from the root down to this one. */
  readonly lineage: readonly LoopSpec[];
  readonly resources: Resources;
  readonly io: StageIO;
  /** The streams and artifacts that this stage has begun. These promises never reject. */
  readonly emitting: Promise<unknown>[];
  /** What each run's `finalize` hooks have left for its `deferred` state. */
  readonly deferred: Map<string, readonly Deferred[]>;
}

/** The loop that `name` means to the last loop of `lineage`: its child, itself, or a loop above it. */
export function findLoopByName(name: string, lineage: readonly LoopSpec[]): LoopSpec {
  const parent = lineage.at(-1);
  const loop = parent?.children.get(name) ?? lineage.findLast((above) => above.name === name);
  if (!loop) throw new Error(`Loop "${parent?.name}" has no child "${name}". Add it to "children".`);
  return loop;
}

export function resolveLineage(root: LoopSpec, { run }: Pick<LoopContext, 'run'>): LoopSpec[] {
  const lineage = [root];
  for (const name of [...run.ancestors, run.loop].slice(1)) lineage.push(findLoopByName(name, lineage));
  return lineage;
}

/** The fallback order for this loop's turns. */
export function listTurnModels({ loop, context, resources }: StageEnv): readonly Model[] {
  const name = context.run.edited?.model;
  const named = name !== undefined && listAllModels(resources.tiers).find((model) => model.name === name);
  if (named) return [named];
  const { tier = 'main', offlineModel } = loop.config;
  const models = resources.tiers[tier];
  return models.length === 0 && offlineModel ? [offlineModel] : models;
}

export function getTurnModel(env: StageEnv): Model | undefined {
  return listTurnModels(env)[env.context.attempts.model];
}

/** The context window, in the tokens that we estimate. */
export function computeWindow(env: StageEnv): number {
  const { tokens = Number.POSITIVE_INFINITY, scale } = env.context.window;
  return Math.min(contextTokensOf(getTurnModel(env)), tokens) / scale;
}

/** The loop's `compactAt`, in the tokens that we estimate. */
export function computeCompactAt({ context: { run, window } }: StageEnv): number {
  return (run.settings.compactAt ?? Number.POSITIVE_INFINITY) / window.scale;
}

/**
 * Returns the size by which the earlier conversation is measured. That takes half of it at most, so under `compactAt`
 * the run keeps some room.
 */
export function computeThreadWindow(env: StageEnv): number {
  return Math.min(computeWindow(env), computeCompactAt(env) * 1.4);
}

export function callerOf({ context, resources }: StageEnv): Pick<ModelRequest, 'runId' | 'meta'> {
  return { runId: context.run.id, meta: resources.meta };
}

export function explainMissingDeps({ name, config }: LoopSpec, deps: unknown): string | undefined {
  const lacking = config.needs?.filter((key) => Object(deps)[key] === undefined) ?? [];
  return lacking.length > 0 ? `The loop "${name}" needs "${lacking.join('", "')}" in its deps.` : undefined;
}
