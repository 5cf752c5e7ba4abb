import { compilePattern } from '../pattern.js';

const WILDCARDS: Readonly<Record<string, string>> = {
  '**/': '(?:.*/)?',
  '**': '.*',
  '*': '[^/]*',
  '?': '[^/]',
};

/** A glob matches the end of a path, from a folder's boundary. Text without wildcards matches anywhere. Case is ignored. */
export function pathMatcher(glob: string): (path: string) => boolean {
  const text = glob.trim().replace(/^\.?\/|^\.$/, '');
  if (!/[*?{]/.test(text)) return (path) => path.toLowerCase().includes(text.toLowerCase());
  return compilePattern(`(?:^|/)${sourceOf(text)}$`, { ignoreCase: true }).test;
}

function sourceOf(glob: string): string {
  return glob.replace(/\{([^{}]*)\}|\*\*\/?|[*?\\^$.+()[\]{}|]/g, (token, choices?: string) =>
    choices === undefined ? (WILDCARDS[token] ?? `\\${token}`) : `(?:${choices.split(',').map(sourceOf).join('|')})`,
  );
}
