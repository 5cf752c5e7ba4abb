// A resolve hook. A loop only runs on the copy of loopchart that defined it, so a module's imports of `loopchart` go to
// this one. A lone file with nothing installed beside it gets our valibot as well. A module that is loaded anew takes
// the files that it imports with it.

interface Context {
  readonly parentURL?: string;
}

/** The query that makes a module another one to Node's cache. */
export const VERSION = '?loopchart-version=';

/** This file is built into dist/node. */
const OWN_FILES = new URL('..', import.meta.url).href;

let lent: readonly string[] = [];

/** The packages are chosen beforehand: on Node 24, resolving anything from inside the hook enters the hook again. */
export function initialize(packages: readonly string[]): void {
  lent = [...lent, ...packages];
}

export function resolve<Result>(
  specifier: string,
  context: Context,
  next: (specifier: string, context: Context) => Result,
): Result {
  const isLent = lent.some((name) => specifier === name || specifier.startsWith(`${name}/`));
  return next(versioned(specifier, context), isLent ? { ...context, parentURL: import.meta.url } : context);
}

function versioned(specifier: string, { parentURL = '' }: Context): string {
  if (!parentURL.includes(VERSION) || !/^(\.{0,2}\/|file:)[^?#]*$/.test(specifier)) return specifier;
  const { href } = new URL(specifier, parentURL);
  return href.startsWith(OWN_FILES) || href.includes('/node_modules/')
    ? specifier
    : specifier + new URL(parentURL).search;
}
