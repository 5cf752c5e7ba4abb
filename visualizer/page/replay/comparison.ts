// Two runs, turn by turn.

import { type FlowState, toFlowState } from '../../../machines/flow.js';
import type { Json } from '../../../machines/json.js';
import type { Outcome, Usage } from '../../../machines/outcome.js';
import type { RunEventOf } from '../../../src/define/events.js';
import { attemptsOf } from './attempts.js';
import { callsOf, childrenOf, type JudgedCall } from './calls.js';
import { changesBetween } from './changes.js';
import { type Actor, contextAfter, type Frame, type Replay, type Turn } from './replay.js';
import { partOf } from './sections.js';
import { nameActor } from './twins.js';

export type Aspect = 'input' | 'prompt' | 'calls' | 'results' | 'vars' | 'flow';

const BEFORE_CHILDREN: readonly Aspect[] = ['input', 'prompt', 'calls'];

/** `prompt` is missing if the run didn't make this turn's request itself. */
export type Side = {
  readonly turn: Turn;
  readonly input: string;
  readonly prompt?: string;
  readonly calls: readonly JudgedCall[];
  readonly vars: Json;
  /** Where the flow stood after the turn, and what it did in the turn. */
  readonly flow?: FlowState;
  readonly flowEvents: readonly RunEventOf<'flow' | 'flow.refused'>[];
};

/** A side is missing if its run has no such turn. */
export type Pair = {
  readonly key: string;
  readonly loop: string;
  readonly number: number;
  readonly sides: readonly (Side | undefined)[];
  readonly differs: readonly Aspect[];
};

export type Totals = {
  readonly outcome: Outcome | null;
  readonly turns: number;
  readonly usage: Usage;
  readonly ms: number;
};

export type Comparison = {
  readonly pairs: readonly Pair[];
  /** The difference that came first in time. */
  readonly first: Pair | undefined;
  readonly totals: readonly Totals[];
  readonly shared: number;
};

export function compare(replays: readonly [Replay, Replay]): Comparison {
  const turns = replays.map(turnsByKey) as [Map<string, Turn>, Map<string, Turn>];
  // What came before a fork is in the original alone, and counts for both.
  const inherited = turns.map((byKey, side) => {
    const [first, other] = [replays[side]?.frames[0] as Frame, turns[1 - side] as Map<string, Turn>];
    const forkedAt =
      first.step.cause === 'run.restored' && [...byKey].find(([, { frames }]) => frames[0]?.step.phase === 'prompt');
    const start = forkedAt ? other.get(forkedAt[0]) : undefined;
    const keys = [...other]
      .filter(([key, { index }]) => start && index < start.index && !byKey.has(key))
      .map(([key]) => key);
    return { keys, turns: keys.filter((key) => other.get(key)?.number).length, ms: start?.frames[0]?.clock ?? 0 };
  });
  const shared = new Set(inherited.flatMap(({ keys }) => keys));
  const keys = [...new Set(turns.flatMap((byKey) => [...byKey.keys()]))].filter((key) => !shared.has(key));

  const pairs = keys.map((key): Pair => {
    const both = turns.map((byKey) => byKey.get(key));
    const { actor, number } = (both[0] ?? both[1]) as Turn;
    const sides = both.map((turn) => turn && sideOf(turn));
    return { key, loop: nameActor(actor), number, sides, differs: differences(number, sides) };
  });
  const totals = replays.map((replay, side) => {
    const { outcome, meter } = (replay.frames[0] as Frame).turn.actor.latest;
    return {
      outcome,
      turns:
        [...(turns[side]?.values() ?? [])].filter(({ number }) => number > 0).length + (inherited[side]?.turns ?? 0),
      usage: meter.usage,
      ms: (replay.frames.at(-1)?.clock ?? 0) + (inherited[side]?.ms ?? 0),
    };
  });
  return {
    pairs: pairs.filter(({ number, differs }) => number > 0 || differs.length > 0),
    first: findFirst(pairs.filter(({ differs }) => differs.length > 0)),
    totals,
    shared: Math.max(...inherited.map((part) => part.turns)),
  };
}

/** A parent's turn begins before those of its children, but its results come after theirs. */
function findFirst(differing: readonly Pair[]): Pair | undefined {
  const actors = new Set(differing.flatMap(({ sides }) => sides.flatMap((side) => side?.turn.actor ?? [])));
  const holdsDifference = (actor: Actor): boolean => actors.has(actor) || actor.children.some(holdsDifference);
  return differing.find(
    ({ differs, sides }) =>
      differs.some((aspect) => BEFORE_CHILDREN.includes(aspect)) ||
      !sides.some((side) => side && childrenOf(side.turn).some(holdsDifference)),
  );
}

/** A turn has the same key in both runs if the same child, by its place in the tree, takes it. */
function turnsByKey({ turns }: Replay): Map<string, Turn> {
  const root = turns[0]?.actor as Actor;
  const pathOf = ({ id, loop, depth }: Actor): string => (depth === 0 ? '' : `${id.slice(root.id.length)} ${loop}`);
  return new Map(turns.map((turn) => [`${pathOf(turn.actor)} ${turn.number}`, turn]));
}

function sideOf(turn: Turn): Side {
  const { vars, run, flow } = contextAfter(turn);
  const { messages, tools = [] } = attemptsOf(turn)[0]?.prompt ?? {};
  const parts = messages && [
    ...messages.map(partOf).map(({ role, text }) => `[${role}]\n${text}`),
    ...tools.map((tool) => `[tool] ${JSON.stringify(tool)}`),
  ];
  // Each run marks its sections with a random word of its own.
  return {
    turn,
    input: run.input,
    prompt: parts?.join('\n').replaceAll(run.nonce, '…'),
    calls: callsOf(turn),
    vars,
    flow: flow && toFlowState(flow),
    flowEvents: turn.events.filter((event) => event.type === 'flow' || event.type === 'flow.refused'),
  };
}

function differences(number: number, [a, b]: readonly (Side | undefined)[]): Aspect[] {
  if (!a || !b) return [number === 0 ? 'input' : 'calls'];
  const views: Record<Aspect, (side: Side) => unknown> = {
    input: ({ input }) => number === 0 && input,
    prompt: ({ prompt }) => a.prompt !== undefined && b.prompt !== undefined && prompt,
    calls: ({ calls }) => calls.map(({ action, args }) => [action, args]),
    results: ({ calls }) => calls.map(({ feedback }) => feedback),
    vars: ({ vars }) => vars,
    flow: ({ flow, flowEvents }) => [
      flow,
      flowEvents.flatMap((event) => (event.type === 'flow' ? [] : [event.name, event.params])),
    ],
  };
  return (Object.keys(views) as Aspect[]).filter(
    (aspect) => changesBetween(views[aspect](a) as Json, views[aspect](b) as Json).length > 0,
  );
}
