import { type Action, clip, defineTool, type LoopCtx, render } from 'loopchart';
import * as v from 'valibot';
import { chooseSkills, skillsInForce } from '../../prompts/capabilities.generated.js';
import { type Capability, type Catalogue, namesOf } from './catalogue.js';

export const READ_RESOURCE = 'read_skill_resource';

/** `activeSkills` has the names of the skills that are loaded. */
export type SkillVars = { readonly activeSkills?: readonly string[] };

type SkillEntry = Extract<Capability, { kind: 'skill' }>;
type Choice = { readonly kept: readonly SkillEntry[]; readonly reason: string };

const MAX_ACTIVE = 4;
const COMPARED_CHARS = 8_000;
const MAX_LISTED_FILES = 50;
const PAGE_CHARS = 8_000;

const choice = v.object({ reason: v.optional(v.string(), ''), keep: v.array(v.string()) });

/** Skills go in the reactive part, not in the history: there they outlast summarising, and one can be taken back. */
export function describeSkills(catalogue: Catalogue, { activeSkills = [] }: SkillVars): string {
  const skills = catalogue.ofKind('skill', activeSkills).map(({ name, skill: { instructions, resources = [] } }) => ({
    name,
    instructions,
    files: resources.slice(0, MAX_LISTED_FILES),
    unlisted: resources.length - MAX_LISTED_FILES,
  }));
  return render(skillsInForce, { skills });
}

/** Which skills are in force once `wanted` join the active ones. */
export async function settleSkills(
  catalogue: Catalogue,
  wanted: readonly string[],
  ctx: LoopCtx<SkillVars>,
): Promise<Choice & { dropped: string[] }> {
  const active = ctx.vars.activeSkills ?? [];
  const all = catalogue.ofKind('skill', [...active, ...wanted]);
  const mayConflict = all.length > Math.max(1, active.length);
  const chosen = (mayConflict && (await choose(all, ctx))) || { kept: all, reason: '' };
  const kept = chosen.kept.slice(-MAX_ACTIVE);
  return {
    kept,
    dropped: namesOf(all.filter((entry) => !kept.includes(entry))),
    reason: kept.length < chosen.kept.length ? `Only ${MAX_ACTIVE} skills can be in force at once.` : chosen.reason,
  };
}

/** Nothing, when the judge fails or keeps no real skill. */
async function choose(skills: readonly SkillEntry[], ctx: LoopCtx): Promise<Choice | undefined> {
  const share = COMPARED_CHARS / skills.length;
  try {
    const { keep, reason } = await ctx.forge({
      name: 'choose_skills',
      tier: 'speed',
      prompt: render(chooseSkills, {}),
      data: {
        task: clip(ctx.redact(ctx.input), 1_500),
        skills: skills.map(({ name, summary, skill }) => ({ name, summary, text: clip(skill.instructions, share) })),
      },
      output: choice,
      timeline: false,
      maxAttempts: 2,
    });
    const kept = skills.filter(({ name }) => keep.includes(name));
    return kept.length > 0 ? { kept, reason: clip(reason, 400) } : undefined;
  } catch {
    ctx.signal.throwIfAborted();
    return undefined;
  }
}

export function readResourceAction(catalogue: Catalogue): Action {
  return defineTool({
    name: READ_RESOURCE,
    description: "Read one of a skill's files.",
    params: v.object({
      skill: v.string(),
      path: v.pipe(v.string(), v.description('As the skill lists it.')),
      page: v.optional(v.pipe(v.number(), v.integer(), v.minValue(1)), 1),
    }),
    idempotent: true,
    onDemand: true,
    async execute({ skill: name, path, page }) {
      const skill = catalogue.ofKind('skill', [name])[0]?.skill;
      if (!skill?.readResource) throw new Error(`There is no skill "${name}" with files.`);
      const text = await skill.readResource(path);
      const pages = Math.ceil(text.length / PAGE_CHARS);
      if (page > Math.max(1, pages)) return `The file ends at page ${pages}.`;
      const shown = text.slice((page - 1) * PAGE_CHARS, page * PAGE_CHARS);
      return pages > 1 ? `[Page ${page} of ${pages}]\n${shown}` : shown || 'The file is empty.';
    },
  });
}
