import type { Json } from '../../../machines/json.js';
import type { Phase } from '../../../machines/loop/position.js';
import type { Mismatch } from './compare.js';

const SHOWN_BEFORE = 60;
const SHOWN_CHARS = 300;

/** The first place where a replay differs from the stored run. */
export type Difference = Mismatch & {
  /** The id of the run that differs, which may be a child. */
  readonly runId: string;
  /** The name of that run's loop. */
  readonly loop: string;
  /** The number of the turn, or 0 before the first. */
  readonly turn: number;
  /** The state whose work differs. */
  readonly stage: Phase;
};

/** A handler, hook or guard that a replay didn't run, so that its recorded op was used. */
export type NotRerun = {
  /** The name of the loop that it belongs to. */
  readonly loop: string;
  /** The name of the action, hook or guard. */
  readonly name: string;
  /** How many of its steps were passed over. */
  readonly times: number;
};

/** What `replay` has found. */
export type ReplayReport = {
  /** True if no step differs. */
  readonly ok: boolean;
  /** How many steps were done again and came out the same. */
  readonly steps: number;
  /** The first difference, at which the replay stopped. It is missing if there is none. */
  readonly difference?: Difference;
  /** The handlers, hooks and guards that weren't checked. */
  readonly notRerun: readonly NotRerun[];
  /** The whole report as text, for printing. */
  readonly text: string;
};

export function buildReport(
  id: string,
  steps: number,
  notRerun: readonly NotRerun[],
  difference?: Difference,
): ReplayReport {
  const names = notRerun.map(({ loop, name, times }) => `${name} of ${loop} (${times}×)`);
  const lines = [
    ...(difference ? describe(difference) : [`The run ${quote(id)} replays the same: ${steps} steps were done again.`]),
    ...(names.length > 0 ? [`Not re-run, so their recorded ops stood in: ${names.join(', ')}.`] : []),
  ];
  return { ok: !difference, steps, ...(difference && { difference }), notRerun, text: lines.join('\n') };
}

function describe({ runId, loop, turn, stage, what, recorded, now }: Difference): string[] {
  const [was, is] = [recorded, now].map((value) => (typeof value === 'string' ? value : (JSON.stringify(value) ?? '')));
  let same = 0;
  while (was?.[same] !== undefined && was[same] === is?.[same]) same++;
  const from = Math.max(0, same - SHOWN_BEFORE);
  return [
    `The run ${quote(runId)} of ${loop} differs ${turn > 0 ? `in turn ${turn}` : 'before its first turn'}, at ${stage}: ${escapeControls(what)}.`,
    `  recorded: ${cutExcerpt(recorded, from)}`,
    `  now:      ${cutExcerpt(now, from)}`,
  ];
}

function cutExcerpt(value: Json | undefined, from: number): string {
  if (value === undefined) return '(nothing)';
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  const part = `${from > 0 ? '…' : ''}${text.slice(from, from + SHOWN_CHARS)}${text.length > from + SHOWN_CHARS ? '…' : ''}`;
  return typeof value === 'string' ? quote(part) : escapeControls(part);
}

function quote(text: string): string {
  return escapeControls(JSON.stringify(text));
}

/**
 * Escapes control characters, since a recording holds what models and users wrote and the report goes to a terminal.
 */
function escapeControls(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}
