import picomatch from 'picomatch';
import { compilePattern } from '../pattern.js';

/** How picomatch keeps a wildcard off `.`, `..` and an empty name, none of which is in a listed path. RE2 has no lookahead. */
const LOOKAHEADS = /\(\?=\.\)|\(\?!(?:\(\?:\^\|\\\/\))?\\\.\{1,2\}\(\?:\\\/\|\$\)\)/g;

/** A glob matches the end of a path, from a folder's boundary. Text without wildcards matches anywhere. Case is ignored. */
export function pathMatcher(glob: string): (path: string) => boolean {
  const text = glob.trim().replace(/^\.?\/|^\.$/, '');
  const holdsText = (path: string): boolean => path.toLowerCase().includes(text.toLowerCase());
  if (!/[*?{[]/.test(text)) return holdsText;
  // Folders such as `(auth)` are more common than groups in a glob.
  const { source } = picomatch.makeRe(`**/${text.replace(/[()|+]/g, '\\$&')}`, {
    dot: true,
    posix: true,
    windows: false,
  });
  // A model wrote the glob, and JavaScript's own engine can backtrack for hours on one with many stars.
  const { test } = compilePattern(source.replace(LOOKAHEADS, ''), { ignoreCase: true });
  return (path) => holdsText(path) || test(path);
}
