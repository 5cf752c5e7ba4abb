// A resolve hook. A loop only runs on the copy of loopchart that defined it, so a module's imports of `loopchart` go to
// this one. A lone file with nothing installed beside it gets our valibot as well.

interface Context {
  readonly parentURL?: string;
}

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
  return next(specifier, isLent ? { ...context, parentURL: import.meta.url } : context);
}
