import type { FlowTypes } from 'loopchart';
import { type Action, type AnyLoop, defineAction, type Loop, type LoopConfig, op, render } from 'loopchart';
import * as v from 'valibot';
import { childResult, offer } from '../../prompts/capabilities.generated.js';
import { type AnyTool, type Capabilities, Catalogue } from './catalogue.js';
import { optionsFor } from './child-options.js';
import { firstChunkOf, listOf } from './listing.js';
import { loadAction } from './load.js';
import { searchAction } from './search.js';
import { describeSkills, readResourceAction } from './skills.js';

const LISTED_CHARS = { skill: 6_000, loop: 4_000, tool: 4_000 };

type Given = Capabilities<AnyTool>;

/** How to build a loop again with more, so that it keeps one catalogue. */
const extenders = new WeakMap<object, (more: Given) => unknown>();

/**
 * Returns a copy of the loop that can search these tools, loops and skills, and load the ones that it needs.
 *
 * The copy's instruction lists up to 6,000 characters of skills and 4,000 of loops. It lists the tools only if all of
 * them fit in 4,000 characters.
 *
 * A search first ranks everything by full text. The speed tier then chooses up to eight matches, reading 6,000
 * characters in each call and making at most 17 calls. If that fails, the full-text matches are used. With eight
 * capabilities or fewer, no call is made.
 *
 * @example
 * ```ts
 * import { defineLoop, defineTool } from 'loopchart';
 * import { smartQa, withCapabilities } from 'loopchart/loops';
 *
 * const today = defineTool({ name: 'today', description: "Get today's date.", execute: () => new Date().toISOString() });
 * const helper = defineLoop({ name: 'helper', instruction: 'Help the user.' });
 * export const equipped = withCapabilities(helper, { tools: [today], loops: [smartQa] });
 * ```
 */
export function withCapabilities<
  Vars,
  Deps,
  Options,
  Output,
  Flow extends FlowTypes<unknown, unknown> = FlowTypes,
  Whole = unknown,
>(
  loop: Loop<Vars, Deps, Options, Output, Flow> & Whole,
  capabilities: Capabilities<NoInfer<Action<Vars, Deps, Options, Output>>>,
): Loop<Vars, Deps, Options, Output, Flow> & Pick<Whole, keyof Whole & '~needs'> {
  const extend = extenders.get(loop);
  if (extend) return extend(capabilities) as typeof loop;
  return extensible(capabilities, (given) =>
    equip(loop as Loop<Vars, Deps, Options, Output>, new Catalogue(given)),
  ) as typeof loop;
}

export function extensible<Built extends object>(given: Given, build: (given: Given) => Built): Built {
  const built = build(given);
  extenders.set(built, ({ tools = [], loops = [], skills = [], ...rest }) => {
    const joined = {
      tools: [...new Set([...(given.tools ?? []), ...tools])],
      loops: [...new Set([...(given.loops ?? []), ...loops])],
      skills: [...new Set([...(given.skills ?? []), ...skills])],
    };
    return extensible({ ...rest, ...joined }, build);
  });
  return built;
}

export function equip<Vars, Deps, Options, Output>(
  loop: Loop<Vars, Deps, Options, Output>,
  catalogue: Catalogue,
): Loop<Vars, Deps, Options, Output> {
  // Nothing here depends on the loop's own types.
  const { instruction, reactive = '', vars, actions = [], children = [] } = loop.config as unknown as LoopConfig;
  const loops = catalogue.ofKind('loop');
  const offered = describeOffer(catalogue);
  const hasSkills = catalogue.ofKind('skill').length > 0;
  const changes: Partial<LoopConfig> = {
    instruction: (scope) => `${render(instruction, scope)}\n\n${offered}`,
    children: [...children, ...loops.map((entry) => entry.loop)],
    actions: [
      ...actions,
      searchAction(catalogue),
      loadAction(catalogue),
      ...(hasSkills ? [readResourceAction(catalogue)] : []),
      ...loops.map((entry) => handOver(entry.loop, entry.summary)),
      ...catalogue.ofKind('tool').map(({ tool }) => tool.with({ onDemand: true }) as Action),
    ],
    ...(hasSkills && {
      vars: { activeSkills: [], ...vars },
      reactive: (scope) => `${describeSkills(catalogue, scope.vars)}\n\n${render(reactive, scope)}`,
    }),
  };
  return loop.with(changes as object);
}

/** Skills and loops are listed as far as they fit. Tools are listed only if all do: a few of 500 would mislead. */
function describeOffer(catalogue: Catalogue): string {
  const listed = (['skill', 'loop', 'tool'] as const).flatMap((kind) => {
    const all = catalogue.ofKind(kind);
    const fitting = firstChunkOf(all, LISTED_CHARS[kind]);
    return kind === 'tool' && fitting.length < all.length ? [] : fitting;
  });
  return render(offer, { list: listOf(listed), unlisted: catalogue.all.length - listed.length });
}

/** Like `loop.asAction()`, but with a `join` of its own: the host's was written for other children. */
function handOver(loop: AnyLoop, description: string): Action {
  return defineAction({
    name: loop.name,
    description: description || `Hand a task to ${loop.name}.`,
    params: v.object({ input: v.pipe(v.string(), v.description('The task, with all that is needed to do it.')) }),
    idempotent: true,
    onDemand: true,
    handle: ({ params, options }) => op.Spawn({ loop, input: params.input, options: optionsFor(loop, options) }),
    join: ({ child }) => op.Continue({ feedback: render(childResult, { child: child(loop) }) }),
  });
}
