// Converts contexts of formats 1 and 2 to today's. They are upgraded as they are read and never rewritten, so a crash
// can lose nothing.
import type { Json, JsonObject } from '../../machines/json.js';
import type { Checkpoint } from '../../machines/loop/checkpoint.js';
import type {
  Background,
  Backlog,
  BatchCall,
  Child,
  GuardPoint,
  GuardRef,
  LoopContext,
  RunFacts,
  RunStart,
  VerifiedAction,
} from '../../machines/loop/context.js';
import type { Failure } from '../../machines/outcome.js';
import type { Exchange } from '../../machines/thread.js';
import { withoutUndefined } from '../define/json/copy.js';
import { convertHistory } from './thread/given.js';

type OldOptions = { readonly [Name in 'spin' | 'verification' | 'reflection' | 'perception']: JsonObject | boolean };
type OldStart = Omit<RunStart, 'run'> & { readonly run: RunFacts & { readonly settings: OldOptions } };
type Format1 = Omit<Format2, 'run' | 'children' | 'guards'> &
  OldStart & {
    readonly steers: readonly string[];
    readonly children: readonly ({ readonly seed: OldStart } | Extract<Child, { result: unknown }>)[];
    readonly guards: {
      readonly spin: JsonObject;
      readonly verification: { readonly at: number; readonly asked: boolean; readonly sentBack: number };
      readonly reflection: LoopContext['requested']['reflect'] | null;
      readonly perception: JsonObject;
    };
  };

/** Format 2 kept in the context what is now the run's position. */
type Format2 = Omit<LoopContext, 'batch' | 'backlog'> & {
  readonly batch: { readonly calls: readonly BatchCall[]; readonly applying?: Omit<Backlog, 'calls'> } | null;
  readonly checking: { readonly at: GuardPoint; readonly guard?: string; readonly error?: Failure } | null;
  readonly endedByGuard?: true;
  readonly closing?: { readonly deferred: boolean };
};

const originals = new WeakMap<LoopContext, LoopContext>();
const upgradedBackgrounds = new WeakMap<object, Background>();
const upgradedFacts = new WeakMap<object, RunFacts>();

/** Returns a context as the store has it, before any upgrade. The next delta has to start from that. */
export function asStored(context: LoopContext): Json {
  return originals.get(context) ?? context;
}

export function wasUpgraded(context: LoopContext): boolean {
  return originals.has(context);
}

export function wasFormat1(context: LoopContext): boolean {
  return (originals.get(context) ?? context).run.guards === undefined;
}

export function upgradeCheckpoint(checkpoint: Checkpoint): Checkpoint {
  const { phase, context: stored } = checkpoint;
  if (stored.backlog !== undefined) return checkpoint;
  const old = stored.run.guards ? (stored as unknown as Format2) : fromFormat1(phase, stored as unknown as Format1);
  const { batch, checking, endedByGuard, closing, ...rest } = old;
  const context: LoopContext = {
    ...rest,
    batch: batch && !batch.applying ? batch.calls : [],
    backlog: batch?.applying ? { calls: batch.calls, ...batch.applying } : null,
    ...(checking?.error && { guardError: checking.error }),
    ...(closing?.deferred && { hasDeferred: true }),
  };
  originals.set(context, stored);
  if (checking?.guard !== phase) return { ...checkpoint, context };
  return { ...checkpoint, point: closing ? 'closing' : endedByGuard ? 'endedByGuard' : checking.at, context };
}

function fromFormat1(phase: string, { steers, guards, action, ...old }: Format1): Format2 {
  const run = upgradeFacts(old.run);
  const { asked, ...verification } = guards.verification;
  return {
    ...old,
    run,
    background: upgradeBackground(old.background),
    steering: { pending: steers, count: steers.length, heard: 0 },
    action: action && upgradeAction(action, old.wait),
    batch: null,
    checking: run.guards.some(({ name }) => name === phase)
      ? { at: old.outcome ? 'answer' : 'turn', guard: phase }
      : null,
    requested: withoutUndefined({ reflect: guards.reflection ?? undefined, verify: asked || undefined }),
    guards: { spin: guards.spin, verification, perception: guards.perception },
    children: old.children.map((child) =>
      'seed' in child
        ? { call: old.call, start: { ...child.seed, run: upgradeFacts(child.seed.run) } }
        : { call: old.call, result: child.result },
    ),
    spawnedBelow: 0,
  };
}

/** Converts the copy of the conversation that each run of format 1 had. */
function upgradeBackground(old: Background & { readonly conversation?: readonly Exchange[] }): Background {
  const { conversation, ...rest } = old;
  if (!conversation) return old;
  const history = conversation.flatMap(
    ({ input, answer }) =>
      [
        { role: 'user', text: input },
        { role: 'assistant', text: answer },
      ] as const,
  );
  const background = upgradedBackgrounds.get(old) ?? { ...rest, earlier: convertHistory(history) };
  upgradedBackgrounds.set(old, background);
  return background;
}

/**
 * Upgrades a verified call. Format 1 kept params that JSON can't hold only in the approval, so the params that are
 * parsed again must look like those.
 */
function upgradeAction({ params }: VerifiedAction, wait: LoopContext['wait']): VerifiedAction {
  if (params !== undefined) return { params };
  return wait?.kind === 'approval' ? { params: wait.params, instances: [{ path: [], kind: 'other' }] } : {};
}

function upgradeFacts(old: OldStart['run']): RunFacts {
  const known = upgradedFacts.get(old);
  if (known) return known;
  const { spin, verification, reflection, perception, ...settings } = old.settings;
  const options = Object.entries({ spin, reflection: reflection && {}, verification, perception });
  const guards = options.flatMap(([name, given]): GuardRef | [] => {
    if (!given && name !== 'verification') return [];
    return { name, at: Object(given).onExit ? ['turn', 'answer'] : ['turn'], advisory: true };
  });
  const guardOptions = Object.fromEntries(options.filter(([, given]) => given));
  const run = { ...old, settings: { ...settings, maxRuns: 1_000, guardOptions }, guards };
  upgradedFacts.set(old, run);
  return run;
}
