// Plays the paths in the order of their length. Deps can't be copied, so each is played from its start.
import { toFailure } from '../../define/json/failure.js';
import type { StoredRun } from '../../store/store.js';
import { Chooser, countLeft } from './choices.js';
import { type CallMove, type Choice, continuesReply, countCalls, isCall, tellPath } from './moves.js';
import { ExploreError, type ExploreProgress, type Setup } from './options.js';
import type { Repertoire } from './repertoire.js';
import type { Findings, Violation } from './report.js';
import { describeState, Visits } from './state.js';
import { World } from './world.js';

interface Candidate {
  readonly path: readonly Choice[];
  /**
   * The state that an earlier path reached after the first `moves` of these moves. Playing them again must reach the
   * same state.
   */
  readonly known?: { readonly moves: number; readonly state: string };
  /** How many handlers had started in the path that this one extends. */
  readonly handlers: number;
  /** Is set if this path has already been played, as a continuation of the shorter path that it extends. */
  sequel?: Sequel;
}

/** The paths that may follow a path, in groups. Each group's `place` decides whether it leads anywhere new. */
type Sequel = readonly {
  /** The state that the candidates start from. Without it, they are followed even if another path has been there. */
  readonly place?: { readonly state: string; readonly spare: readonly number[] };
  readonly candidates: readonly Candidate[];
}[];

export class Search {
  readonly #setup: Setup;
  readonly #repertoire: Repertoire;
  readonly #chooser: Chooser;
  readonly #visits = new Visits();
  readonly #handled = new Set<string>();
  readonly #usedDeps = new WeakSet<object>();
  /** By the length of their paths. */
  readonly #queues: Candidate[][] = [];
  #queued = 0;

  constructor(setup: Setup, repertoire: Repertoire) {
    this.#setup = setup;
    this.#repertoire = repertoire;
    this.#chooser = new Chooser(setup, repertoire);
  }

  async run(onProgress: (progress: ExploreProgress) => void): Promise<Findings> {
    const { maxPaths, signal, key } = this.#setup;
    let paths = 0;
    let violation: Violation | undefined;
    this.#enqueue({ path: [], handlers: 0 });
    for (let moves = 0; this.#queued > 0 && !violation; moves++) {
      // A state is followed again if a later path has more calls to spare, so those with the most go first.
      for (const candidate of this.#queues[moves]?.sort((a, b) => countCalls(a.path) - countCalls(b.path)) ?? []) {
        signal?.throwIfAborted();
        if (paths === maxPaths)
          throw new ExploreError(
            `explore stopped after ${maxPaths.toLocaleString('en')} paths, with more to go. It found nothing in the paths of fewer than ${moves} moves. ${key ? 'Put less in "key"' : 'Give it a "key"'}, lower "depth", list fewer calls, or raise "maxPaths".`,
          );
        violation = await this.#visit(candidate);
        onProgress({ paths: ++paths, queued: --this.#queued, moves });
        if (violation) break;
      }
      this.#queues[moves] = [];
    }
    return { paths, untried: [...this.#chooser.untried], handled: this.#handled, violation };
  }

  #enqueue(candidate: Candidate): void {
    const queue = this.#queues[candidate.path.length] ?? [];
    this.#queues[candidate.path.length] = queue;
    queue.push(candidate);
    this.#queued++;
  }

  async #visit(candidate: Candidate): Promise<Violation | undefined> {
    const { path, sequel } = candidate;
    if (sequel) return void this.#follow(sequel);
    const deps = await this.#makeDeps();
    const crash = path.find(({ move }) => 'crash' in move);
    const world = new World(this.#setup, this.#repertoire, deps, crash);
    try {
      const effects = await this.#play(world, candidate, crash);
      for (const name of world.observer.handled) this.#handled.add(name);
      if (!effects) return undefined;
      const { runId, situation } = world.violation ?? {};
      if (runId && situation) return { path, effects, situation, run: (await world.store.read(runId)) as StoredRun };
      const next = this.#follow(await this.#findSequel(world, candidate));
      await this.#playAhead(world, next, path);
      return undefined;
    } catch (thrown) {
      const where = path.length > 0 ? `\nThe path was:\n${tellPath(path)}` : '';
      throw new ExploreError(toFailure(thrown).message + where, {
        cause: thrown instanceof ExploreError ? thrown.cause : thrown,
      });
    } finally {
      await world.close();
      const disposable = Object(deps);
      await (disposable[Symbol.asyncDispose] ?? disposable[Symbol.dispose])?.call(deps);
    }
  }

  async #makeDeps(): Promise<unknown> {
    const deps = await this.#setup.deps?.();
    if (Object(deps) !== deps) return deps;
    if (this.#usedDeps.has(deps as object))
      throw new ExploreError('"deps" gave the same object twice. It has to make a fresh one for each path.');
    this.#usedDeps.add(deps as object);
    return deps;
  }

  /** Gives what came of each move, or undefined if the path turns out to be impossible. */
  async #play(
    world: World,
    { path, known }: Candidate,
    crash: Choice | undefined,
  ): Promise<Map<Choice, string[]> | undefined> {
    const { observer } = world;
    const effects = new Map<Choice, string[]>();
    world.isWatched = !known;
    await world.play({ move: { message: this.#setup.input ?? '' } });
    for (const [index, choice] of path.entries()) {
      // The world plays a crash when its handler comes, and an added call with the reply that it is part of.
      if (choice === crash || continuesReply(choice)) continue;
      if (index === known?.moves) {
        const state = await describeState(world, this.#setup, countLeft(this.#setup, path.slice(0, index)));
        if (state !== known.state) throw differs(known.state, state);
        world.isWatched = true;
      }
      if (world.violation) break;
      if (!(await world.play(choice, gatherReply(path, index)))) {
        // A call that is added to a batch may hold that batch up, so that what followed it can't come yet.
        if (!known) return undefined;
        throw differs();
      }
      const told = observer.effects.slice(0, world.countToldEffects());
      effects.set(choice, told.slice(0, observer.crashedAt));
      if (crash && observer.crashedAt !== undefined) effects.set(crash, told.slice(observer.crashedAt));
    }
    return effects;
  }

  /** Queues the candidates that lead somewhere new, and gives them. */
  #follow(sequel: Sequel): Candidate[] {
    const isNew = ({ place }: Sequel[number]): boolean =>
      !place || !this.#setup.key || this.#visits.add(place.state, place.spare);
    const next = sequel.filter(isNew).flatMap(({ candidates }) => candidates);
    for (const candidate of next) this.#enqueue(candidate);
    return next;
  }

  /**
   * Plays one more move in a world that has just played `path`, which saves playing `path` again for that extension.
   * With a `key`, a move that changes nothing, such as a look-up, lets the next extension use the same world too.
   */
  async #playAhead(world: World, next: readonly Candidate[], path: readonly Choice[]): Promise<void> {
    const extensions = next.filter(({ known }) => known?.moves === path.length);
    const mayGoOn = this.#setup.key && !countLeft(this.#setup, path).mayCrash;
    world.isWatched = true;
    for (const [index, candidate] of extensions.entries()) {
      const choice = candidate.path.at(-1) as Choice;
      // A path that fails or finds something is played again in its turn, so that the shortest is reported.
      const isPlayed = await world.play(choice, isCall(choice.move) ? [choice.move] : []).catch(() => false);
      if (!isPlayed || world.violation) return;
      const sequel = await this.#findSequel(world, candidate);
      const isUnchanged =
        !world.observer.refusedBy && sequel.some(({ place }) => place?.state === candidate.known?.state);
      for (const name of world.observer.handled) this.#handled.add(name);
      if (index === 0 || isUnchanged) candidate.sequel = sequel;
      if (!mayGoOn || !isUnchanged) return;
    }
  }

  async #findSequel(world: World, candidate: Candidate): Promise<Sequel> {
    const { path, handlers: earlierHandlers } = candidate;
    const variants: Candidate[] = [];
    const { observer, model } = world;
    const left = countLeft(this.#setup, path);
    const handlers = world.handlers.length;
    const last = path.at(-1);
    const [first] = world.summaries;
    if (!last && first?.status === 'failed' && first.reason !== 'guard')
      throw new ExploreError(
        `The loop fails before the model's first turn, so there is nothing to explore. ${observer.effects.at(-1)}`,
      );

    for (let nth = earlierHandlers; left.mayCrash && nth < handlers; nth++)
      for (const crash of ['before', 'after'] as const)
        variants.push({
          known: candidate.known,
          handlers: earlierHandlers,
          path: [...path, { move: { crash, handler: world.handlers[nth] as string }, nth }],
        });

    const { context, phase } = observer.latest.get(last?.runId ?? '') ?? {};
    const faults = (phase === 'llm' && context?.attempts.faults.length) || 0;
    if (last && context && isCall(last.move) && !continuesReply(last) && observer.refusedBy) {
      // The flow is pure and is asked first, so its refusal has changed nothing. A `verify` may have changed the deps.
      if (observer.refusedBy === 'flow' && faults > 0) return [{ candidates: variants }];
      // A refused call that follows another in a reply costs no attempt, so the model can make more of them that way.
      const { attempts, iteration, run } = context;
      if (
        observer.refusedBy === 'verify' &&
        attempts.faults.length === 1 &&
        iteration > 1 &&
        left.calls >= run.settings.maxAttempts
      )
        variants.push({
          path: [...path.slice(0, -1), { ...last, move: { ...last.move, sameReply: true } }],
          handlers: earlierHandlers,
        });
    }

    const state = await describeState(world, this.#setup, left);
    const usedAttempts = [...model.open].map(
      ({ runId }) => observer.latest.get(runId)?.context.attempts.faults.length ?? 0,
    );
    const known = { moves: path.length, state };
    return [
      { candidates: variants },
      {
        place: { state, spare: [left.calls, ...usedAttempts.map((used) => -used)] },
        candidates: this.#chooser.listNext(world, left).map((choice) => ({ path: [...path, choice], known, handlers })),
      },
      ...[...(left.calls > 0 ? observer.endedReplies : [])].map(([runId, reply]) => ({
        place: { state: state + JSON.stringify(reply.state), spare: [left.calls] },
        candidates: this.#chooser.listAddedCalls(runId, reply).map((choice) => ({ path: [...path, choice], handlers })),
      })),
    ];
  }
}

/** The call at this index, with those that later moves add to its reply. */
function gatherReply(path: readonly Choice[], index: number): CallMove[] {
  const calls = path.slice(index).filter(({ move, runId }) => isCall(move) && runId === path[index]?.runId);
  const end = calls.findIndex((choice, at) => at > 0 && !continuesReply(choice));
  return calls.slice(0, end < 0 ? undefined : end).map(({ move }) => move as CallMove);
}

function differs(before = '', after = ''): ExploreError {
  const at = [...before].findIndex((_, index) => before[index] !== after[index]);
  const quote = (state: string): string => `…${state.slice(Math.max(0, at - 30), at + 30)}…`;
  return new ExploreError(
    `The same moves led somewhere else the second time${before ? ` (${quote(before)} and then ${quote(after)})` : ''}, so the loop isn't deterministic. Keep the clock, random values and all state in "deps", and make them afresh for each path.`,
  );
}
