// The parts of nunjucks that run a precompiled template. Its own entry points load a compiler, or call `Function`.
declare module 'nunjucks/src/runtime.js' {
  const runtime: { Frame: new () => { topLevel: boolean }; SafeString: new (text: string) => object };
  export default runtime;
}
declare module 'nunjucks/src/filters.js' {
  const filters: Record<string, ((...args: unknown[]) => unknown) | undefined>;
  export default filters;
}
declare module 'nunjucks/src/tests.js' {
  const tests: Record<string, ((...args: unknown[]) => unknown) | undefined>;
  export default tests;
}
declare module 'nunjucks/src/globals.js' {
  export default function globals(): Record<string, unknown>;
}
