// Tells whether two paths have come to the same place.
import { lastTurn } from '../../../machines/history.js';
import type { ThreadEntry } from '../../../machines/thread.js';
import { frozenCopy } from '../../define/json/copy.js';
import { toFailure } from '../../define/json/failure.js';
import { getLoopSpec } from '../../define/loop.js';
import type { Checkpoint } from '../../store/steps.js';
import { buildThreadView } from '../../store/thread/view.js';
import type { Left } from './choices.js';
import { pickOwnGuards } from './observer.js';
import { ExploreError, type Setup } from './options.js';
import { THREAD, type World } from './world.js';

/**
 * Describes everything that decides what can happen next, except the model's transcript and whatever `key` leaves out.
 */
export async function describeState(world: World, setup: Setup, left: Left): Promise<string> {
  const { observer, store, model } = world;
  const hasChildren = getLoopSpec(setup.loop).children.size > 0;
  const previous = left.messages.length > 0 ? buildThreadView(store.readThread(THREAD) as ThreadEntry[]).previous : [];
  return JSON.stringify([
    await readKey(world, setup),
    left.messages.length,
    left.mayCrash,
    [...observer.flows.values()].map(({ loop, snapshot, open }) => [loop, snapshot, open?.snapshot]),
    previous.map(({ loop, vars }) => [loop, vars]),
    observer.live.map((checkpoint) => describeRun(checkpoint, left, hasChildren)),
    // The middle of a handler can't be seen, so the forge calls that have led there stand for it.
    [...model.open].some(({ purpose }) => purpose.kind === 'forge') && world.forged,
  ]);
}

function describeRun({ phase, context }: Checkpoint, left: Left, hasChildren: boolean): unknown {
  const { run, vars, options, loaded, thisTurn, nextTurn, iteration, wait, history, call, children, flows } = context;
  const turnsLeft = run.settings.maxIterations - iteration;
  const { waitId: _waitId, deadline: _deadline, ...request } = wait ?? {};
  return [
    [run.loop, run.ancestors.length, run.input, phase, vars, options, loaded, request, pickOwnGuards(context)],
    [thisTurn.only, thisTurn.without, nextTurn.only, nextTurn.without],
    // The limit counts only if the path can still reach it.
    turnsLeft <= left.calls && turnsLeft,
    phase !== 'llm' &&
      lastTurn(history).calls.flatMap(({ action, args, editedArgs, parallel }, index) =>
        index >= call || parallel ? [action, args, editedArgs] : [],
      ),
    children.map((child) =>
      'result' in child
        ? [child.result.status, child.result.vars, child.result.output, child.result.answer]
        : child.start.run.input,
    ),
    // The user's words are kept for the flows of children that have yet to start.
    flows?.posts.flatMap(({ event, loop }) => (loop || hasChildren ? event : [])),
  ];
}

async function readKey({ situation }: World, { key }: Setup): Promise<unknown> {
  if (!key) return null;
  try {
    const value = await key(situation);
    if (value === undefined) throw new Error('It gave undefined.');
    // A Map, a Set or a class's instance would look the same in every path, so it is refused.
    return frozenCopy({ value }, 'key');
  } catch (thrown) {
    throw new ExploreError(`"key" has to give plain JSON. ${toFailure(thrown).message}`, { cause: thrown });
  }
}

/** The states that have been followed, each with the calls and attempts that its paths had left. */
export class Visits {
  readonly #spares = new Map<string, (readonly number[])[]>();

  /** Records a visit. Returns false if an earlier path reached this state with at least as much of everything left. */
  add(state: string, spare: readonly number[]): boolean {
    const earlier = this.#spares.get(state) ?? [];
    if (earlier.some((other) => other.every((amount, index) => amount >= (spare[index] as number)))) return false;
    this.#spares.set(state, [...earlier, spare]);
    return true;
  }
}
