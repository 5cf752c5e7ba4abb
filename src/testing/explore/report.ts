import { nameState } from '../../define/flow/flow.js';
import { clip } from '../../model/prompt/text.js';
import type { StoredRun } from '../../store/store.js';
import { type Choice, type Move, tellPath } from './moves.js';
import type { ExploreProgress, Setup, Situation } from './options.js';
import type { Repertoire } from './repertoire.js';

const MAX_SHOWN_CHARS = 300;
const REDRAW_MS = 200;

/** A path on which `never` is true. */
export interface Counterexample {
  /** The moves of the path, in order. No path with fewer moves makes `never` true. */
  readonly moves: readonly Move[];
  /**
   * The root run in which it happened, up to where the next move would be chosen. `exportRun` turns it into a file for
   * the visualizer.
   */
  readonly run: StoredRun;
}

/** The outcome of `explore`. In a test, write `expect(report.holds, report.text).toBe(true)`. */
export interface ExploreReport {
  /** Is true if `never` was false on every path. That claim covers only the listed moves, up to `depth`. */
  readonly holds: boolean;
  /** How many paths were played. */
  readonly paths: number;
  /**
   * The names of the actions that need params and have none in `calls`, and of the client tools that need a result and
   * have none in `responses`.
   */
  readonly untried: readonly string[];
  /** The shortest path that breaks the rule. It is undefined if the rule holds. */
  readonly counterexample?: Counterexample;
  /** Describes the counterexample move by move, or else lists what was tried. Printing the report shows this text. */
  readonly text: string;
}

export interface Violation {
  readonly path: readonly Choice[];
  readonly effects: ReadonlyMap<Choice, readonly string[]>;
  readonly situation: Situation;
  readonly run: StoredRun;
}

export interface Findings {
  readonly paths: number;
  readonly untried: readonly string[];
  /** The actions whose handler returned in some path. */
  readonly handled: ReadonlySet<string>;
  readonly violation?: Violation;
}

export function createReport(setup: Setup, repertoire: Repertoire, findings: Findings): ExploreReport {
  const { paths, untried, violation } = findings;
  const text = violation ? tellViolation(setup, violation) : tellClaim(setup, repertoire, findings);
  const counterexample = violation && { moves: violation.path.map(({ move }) => move), run: violation.run };
  return Object.defineProperties(
    { holds: !violation, paths, untried, ...(counterexample && { counterexample }), text },
    { toString: { value: () => text }, [Symbol.for('nodejs.util.inspect.custom')]: { value: () => text } },
  );
}

function count(amount: number, noun: string): string {
  return `${amount.toLocaleString('en')} ${noun}${amount === 1 ? '' : 's'}`;
}

function tellViolation({ loop }: Setup, { path, effects, situation: { vars, flow } }: Violation): string {
  const facts = [
    ...(flow ? [`the flow in ${nameState(flow.value)}`] : []),
    ...(Object.keys(vars).length > 0 ? [`the vars ${clip(JSON.stringify(vars), MAX_SHOWN_CHARS)}`] : []),
  ];
  const ending = `"never" is true${facts.length > 0 ? `, with ${facts.join(' and ')}` : ''}.`;
  if (path.length === 0) return `In ${loop.name}, before any move, ${ending}`;
  return `In ${loop.name}, it can happen in ${count(path.length, 'move')}:\n${tellPath(path, effects)}\nThen ${ending}`;
}

function tellClaim(setup: Setup, { calls }: Repertoire, { paths, untried, handled }: Findings): string {
  const { loop, depth, messages, crashes, key, forge = {} } = setup;
  const byAction = new Map<string, Set<string>>();
  for (const { action, params } of [...calls.values()].flat())
    byAction.set(action, (byAction.get(action) ?? new Set<string>()).add(JSON.stringify(params)));
  const list = (values: readonly unknown[]): string => values.map((value) => JSON.stringify(value)).join(', ');
  const unreached = [...byAction.keys()].filter((action) => !handled.has(action));
  return [
    `In ${loop.name}, it never happens in ${count(paths, 'path')}. That holds to a depth of ${count(depth, 'call')}, from these:`,
    ...[...byAction].map(([action, params]) => `  ${action} ${[...params].join(', ')}`),
    ...Object.entries(forge).map(([name, replies]) => `The forge call ${name} may fail, or give: ${list(replies)}`),
    messages.length > 0 && `The user may say, in this order: ${list(messages)}`,
    crashes && 'The process may die once, around any handler.',
    key && 'Paths that reach the same vars, flow, waits and key were followed once.',
    untried.length > 0 && `Not tried, since no params or results are listed: ${untried.join(', ')}.`,
    unreached.length > 0 && `Refused or failed on every path: ${unreached.join(', ')}.`,
  ]
    .filter(Boolean)
    .join('\n');
}

/** Keeps one line of a terminal up to date. Anywhere else it shows nothing. */
export function createProgressLine(): { show(progress: ExploreProgress): void; clear(): void } {
  const terminal = globalThis.process?.stderr?.isTTY ? globalThis.process.stderr : undefined;
  let drawnAt = Date.now();
  let isDrawn = false;
  return {
    show({ paths, queued, moves }) {
      if (!terminal || Date.now() - drawnAt < REDRAW_MS) return;
      drawnAt = Date.now();
      isDrawn = true;
      terminal.write(`\r\x1b[Kexplore: ${count(paths, 'path')} played, ${queued} queued, at ${count(moves, 'move')}`);
    },
    clear: () => void (isDrawn && terminal?.write('\r\x1b[K')),
  };
}
