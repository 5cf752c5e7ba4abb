import { clip, type LoopCtx, type Op, op, type RunResult, render } from 'loopchart';
import { attachments } from '../../prompts/default.generated.js';
import type { Catalogue } from '../capabilities/catalogue.js';
import { optionsFor } from '../capabilities/child-options.js';
import { loadCapabilities } from '../capabilities/load.js';
import type { SkillVars } from '../capabilities/skills.js';
import type { Route } from '../intent/vars.js';
import { readAttachmentAction } from './read-attachment.js';

/** The vars of `default`: what `intent` chose for the request, and which skills are loaded. */
export type DefaultVars = Route & SkillVars;

/** A failed `intent` chooses no loop, so the task stays here. */
export async function followIntent(
  catalogue: Catalogue,
  { analysis, loop, capabilities }: Route,
  ctx: LoopCtx<DefaultVars>,
): Promise<Op<DefaultVars>> {
  const vars = { analysis, loop, capabilities };
  const [domain] = catalogue.ofKind('loop', loop ? [loop] : []);
  if (domain) {
    ctx.emit.status(`Handing the task to ${domain.name}`);
    return op.Spawn(
      { loop: domain.loop, input: ctx.input, options: optionsFor(domain.loop, ctx.options), handoff: true },
      { vars },
    );
  }

  const loaded = await loadCapabilities(catalogue, capabilities, ctx);
  const names = ctx.attachments.map(({ name }) => clip(name, 200));
  return op.Continue({
    vars: { ...loaded.vars, ...vars },
    load: [...(loaded.load ?? []), ...(names.length > 0 ? [readAttachmentAction.name] : [])],
    feedback: [loaded.feedback, render(attachments, { names })].filter(Boolean).join('\n') || undefined,
  });
}

/** A handoff would end so by itself, but in a run of format 1 the chosen loop is an ordinary child. */
export function passOn({ loop, status, answer, output, note, error, diagnostic }: RunResult): Op<DefaultVars> {
  if (status === 'completed') return op.Exit({ answer, output, note });
  return op.Fail(error ?? `"${loop}" was ${status}.`, { answer, note, diagnostic });
}
