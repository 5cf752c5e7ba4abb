// Contexts of format 1, as today's. They are upgraded as they are read and never rewritten, so a crash can lose nothing.
import type { Json, JsonObject } from '../../machines/json.js';
import type { Checkpoint } from '../../machines/loop/checkpoint.js';
import type {
  Background,
  Child,
  GuardRef,
  LoopContext,
  RunFacts,
  RunStart,
  VerifiedAction,
} from '../../machines/loop/context.js';
import type { Exchange } from '../../machines/thread.js';
import { withoutUndefined } from '../define/json/copy.js';
import { entriesOfHistory } from './thread/given.js';

type OldOptions = { readonly [Name in 'spin' | 'verification' | 'reflection' | 'perception']: JsonObject | boolean };
type OldStart = Omit<RunStart, 'run'> & { readonly run: RunFacts & { readonly settings: OldOptions } };
type OldContext = Omit<LoopContext, 'run' | 'children' | 'guards'> &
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

const originals = new WeakMap<LoopContext, Json>();
const upgradedBackgrounds = new WeakMap<object, Background>();
const upgradedFacts = new WeakMap<object, RunFacts>();

/** What a store's next delta has to start from. */
export function asStored(context: LoopContext): Json {
  return originals.get(context) ?? context;
}

export function wasUpgraded(context: LoopContext): boolean {
  return originals.has(context);
}

export function upgraded(checkpoint: Checkpoint): Checkpoint {
  if (checkpoint.context.run.guards) return checkpoint;
  const { phase } = checkpoint;
  const { steers, guards, action, ...old } = checkpoint.context as unknown as OldContext;
  const run = factsOf(old.run);
  const { asked, ...verification } = guards.verification;
  const context: LoopContext = {
    ...old,
    run,
    background: backgroundOf(old.background),
    steering: { pending: steers, count: steers.length, heard: 0 },
    action: action && actionOf(action, old.wait),
    batch: null,
    checking: run.guards.some(({ name }) => name === phase)
      ? { at: old.outcome ? 'answer' : 'turn', guard: phase }
      : null,
    requested: withoutUndefined({ reflect: guards.reflection ?? undefined, verify: asked || undefined }),
    guards: { spin: guards.spin, verification, perception: guards.perception },
    children: old.children.map((child) =>
      'seed' in child
        ? { call: old.call, start: { ...child.seed, run: factsOf(child.seed.run) } }
        : { call: old.call, result: child.result },
    ),
    spawnedBelow: 0,
    ...(['completed', 'failed', 'cancelled'].includes(phase) && { closing: { deferred: false } }),
  };
  originals.set(context, checkpoint.context);
  return { ...checkpoint, context };
}

/** Each run had a copy of the conversation. */
function backgroundOf(old: Background & { readonly conversation?: readonly Exchange[] }): Background {
  const { conversation, ...rest } = old;
  if (!conversation) return old;
  const history = conversation.flatMap(
    ({ input, answer }) =>
      [
        { role: 'user', text: input },
        { role: 'assistant', text: answer },
      ] as const,
  );
  const background = upgradedBackgrounds.get(old) ?? { ...rest, earlier: entriesOfHistory(history) };
  upgradedBackgrounds.set(old, background);
  return background;
}

/** Params that JSON couldn't hold were kept only in the approval, so those are what they must still look like. */
function actionOf({ params }: VerifiedAction, wait: LoopContext['wait']): VerifiedAction {
  if (params !== undefined) return { params };
  return wait?.kind === 'approval' ? { params: wait.params, instances: [{ path: [], kind: 'other' }] } : {};
}

function factsOf(old: OldStart['run']): RunFacts {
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
