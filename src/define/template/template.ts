import { platform } from '#platform';
import { toFailure } from '../json/failure.js';
import { environment, type Precompiled, renderPrecompiled } from './precompiled.js';

/**
 * Text for a prompt: a nunjucks template as a string, a precompiled template, or a function that returns the text. A
 * string with template syntax is compiled with `eval`, so it works under Node only. In a browser, use a function.
 *
 * Nothing is HTML-escaped, objects print as JSON, and an unknown name throws. An empty list is true in an `if`, so test
 * its `.length`. There is no `include`, so call `render` instead.
 */
export type Template<Scope> = string | Precompiled | ((scope: Scope) => string);

export type Renderer<Scope> = (scope: Scope) => string;

/** Compiles a template into a function, and throws at once if it is broken. `owner` names the template in errors. */
export function createRenderer<Scope extends object>(template: Template<Scope>, owner: string): Renderer<Scope> {
  if (typeof template === 'function') {
    return (scope) => {
      const text = template(scope) ?? '';
      if (typeof text !== 'string') throw new TypeError(`${owner} must return a string, and can't be async.`);
      return text;
    };
  }
  if (typeof template === 'string' && !/\{[{%#]/.test(template)) return () => template;
  const compiled = typeof template === 'string' ? compile(template, owner) : template;
  if (typeof compiled?.root !== 'function')
    throw new TypeError(`${owner} must be a string, a precompiled template or a function.`);
  return (scope) => renderPrecompiled(compiled, scope, owner, typeof template === 'string' ? template : undefined);
}

function compile(source: string, owner: string): Precompiled {
  try {
    const compiled = platform.compileTemplate(source);
    // nunjucks looks a filter up only when it runs.
    for (const [, name = ''] of String(compiled.root).matchAll(/env\.getFilter\("(\w+)"\)/g))
      environment.getFilter(name);
    return compiled;
  } catch (cause) {
    const fix = 'Fix it, or put text that only looks like a template inside {% raw %} … {% endraw %}.';
    throw new SyntaxError(`${owner} is not a usable template: ${toFailure(cause).message}. ${fix}`, { cause });
  }
}

/**
 * Renders a template, and trims the white space around the result. The values in `scope` are only data, and are never
 * rendered as templates themselves.
 */
export function render<Scope extends object>(template: Template<Scope>, scope: Scope): string {
  return createRenderer(template, 'The template')(scope).trim();
}
