// A resolve hook. A loop only runs on the copy of loopchart that defined it, so a module's imports of `loopchart` go to
// this one. A lone file with nothing installed beside it gets our valibot as well.
import { createRequire } from 'node:module';

interface Context {
  readonly parentURL?: string;
}

export function resolve<Result>(
  specifier: string,
  context: Context,
  next: (specifier: string, context: Context) => Result,
): Result {
  const isOurs =
    /^loopchart($|\/)/.test(specifier) || (specifier === 'valibot' && !locate(specifier, context.parentURL));
  return next(specifier, isOurs ? { ...context, parentURL: import.meta.url } : context);
}

export function locate(specifier: string, from: string = import.meta.url): string | undefined {
  try {
    return createRequire(from).resolve(specifier);
  } catch {
    return undefined;
  }
}
