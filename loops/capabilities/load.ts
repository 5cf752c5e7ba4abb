import { type Action, type ContinueOp, defineAction, type LoopCtx, op, render } from 'loopchart';
import * as v from 'valibot';
import { loaded } from '../../prompts/capabilities.generated.js';
import { type Catalogue, namesOf } from './catalogue.js';
import { MAX_MATCHES } from './search.js';
import { READ_RESOURCE, type SkillVars, settleSkills } from './skills.js';

export function loadAction(catalogue: Catalogue): Action<SkillVars> {
  return defineAction({
    name: 'load_capability',
    description: 'Load a tool, loop or skill, so that you can use it from the next turn on.',
    params: v.object({ name: v.pipe(v.string(), v.maxLength(200), v.description('Its exact name.')) }),
    idempotent: true,
    verify({ params: { name } }) {
      if (catalogue.named([name]).length > 0) return undefined;
      const near = namesOf(catalogue.search(name).slice(0, MAX_MATCHES)).join(', ');
      return `There is no capability "${name}". ${near ? `The nearest: ${near}.` : 'Find one with search_capabilities.'}`;
    },
    handle: (ctx) => loadCapabilities(catalogue, [ctx.params.name], ctx),
  });
}

/** The op that offers these tools and loops as actions, and puts these skills in force. */
export async function loadCapabilities(
  catalogue: Catalogue,
  names: readonly string[],
  ctx: LoopCtx<SkillVars>,
): Promise<ContinueOp<SkillVars>> {
  const actions = namesOf(catalogue.named(names).filter(({ kind }) => kind !== 'skill'));
  const wanted = namesOf(catalogue.ofKind('skill', names));
  if (wanted.length === 0) {
    return op.Continue({ load: actions, feedback: render(loaded, { names: actions, dropped: [] }) || undefined });
  }
  const { kept, dropped, reason } = await settleSkills(catalogue, wanted, ctx);
  const hasFiles = kept.some(({ skill }) => skill.resources?.length);
  const added = wanted.filter((name) => !dropped.includes(name));
  return op.Continue({
    load: hasFiles ? [...actions, READ_RESOURCE] : actions,
    vars: { activeSkills: namesOf(kept) },
    feedback: render(loaded, { names: [...actions, ...added], dropped, reason }),
  });
}
