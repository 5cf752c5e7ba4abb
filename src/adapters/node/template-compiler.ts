// The build replaces this module with one that holds the compiler, since an app's bundler can't follow `createRequire`.
import { createRequire } from 'node:module';

interface Compiler {
  compile(source: string, filters: [], extensions: [], name: string, options: object): string;
}

/** Loads nunjucks's compiler. It is called only when needed, since most programs have only precompiled templates. */
export function loadCompiler(): Compiler {
  return createRequire(import.meta.url)('nunjucks/src/compiler.js');
}
