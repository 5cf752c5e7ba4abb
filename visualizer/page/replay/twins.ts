// Runs of one loop in one tree, such as the children of a fan-out, are told apart by their place and by what they were given.
import type { Actor } from './replay.js';

const GIST_CHARS = 60;

/** As in `billing #2.1`, for the first child of the root's second child. */
export function nameActor({ loop, place, twins }: Actor): string {
  return twins.length > 1 && place ? `${loop} #${place}` : loop;
}

/** The vars, options and words of its input in which it differs from its twins. Empty if there are none. */
export function tellApart({ given, input, twins }: Actor): string {
  const values = [...given].filter(([name, value]) => twins.some((twin) => twin.given.get(name) !== value));
  const told = values.map(([name, value]) => `${name}: ${value.slice(0, GIST_CHARS)}`);
  if (twins.every((twin) => twin.input === input)) return told.join(', ');
  let same = 0;
  while (same < input.length && twins.every((twin) => twin.input[same] === input[same])) same++;
  const start = input.slice(0, same).lastIndexOf(' ') + 1;
  return [`${start > 0 ? '…' : ''}${input.slice(start, start + GIST_CHARS)}`, ...told].join(', ');
}
