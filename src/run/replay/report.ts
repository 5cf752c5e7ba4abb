import type { Json } from '../../../machines/json.js';
import type { Phase } from '../../../machines/loop/position.js';
import type { Mismatch } from './compare.js';

const SHOWN_BEFORE = 60;
const SHOWN_CHARS = 300;

export type Difference = Mismatch & {
  /** The root's id, or a child's. */
  readonly runId: string;
  readonly loop: string;
  /** 0 before the first turn. */
  readonly turn: number;
  readonly stage: Phase;
};

/** A handler or a hook whose recorded op stood in for it. */
export type NotRerun = { readonly loop: string; readonly name: string; readonly times: number };

export type ReplayReport = {
  readonly ok: boolean;
  /** How many steps were done again and came out the same. */
  readonly steps: number;
  readonly difference?: Difference;
  readonly notRerun: readonly NotRerun[];
  /** All of this, to print. */
  readonly text: string;
};

export function reportOf(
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
    `The run ${quote(runId)} of ${loop} differs ${turn > 0 ? `in turn ${turn}` : 'before its first turn'}, at ${stage}: ${visible(what)}.`,
    `  recorded: ${excerpt(recorded, from)}`,
    `  now:      ${excerpt(now, from)}`,
  ];
}

function excerpt(value: Json | undefined, from: number): string {
  if (value === undefined) return '(nothing)';
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  const part = `${from > 0 ? '…' : ''}${text.slice(from, from + SHOWN_CHARS)}${text.length > from + SHOWN_CHARS ? '…' : ''}`;
  return typeof value === 'string' ? quote(part) : visible(part);
}

function quote(text: string): string {
  return visible(JSON.stringify(text));
}

/** A recording holds what models and users wrote, and the report goes to a terminal. */
function visible(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}
