import { type Action, defineLoop, type JsonObject, type Loop, op, render } from 'loopchart';
import { instruction } from '../../prompts/default.generated.js';
import { type Capabilities, Catalogue } from '../capabilities/catalogue.js';
import { unionOfOptions } from '../capabilities/child-options.js';
import { redactOfAll } from '../capabilities/redact.js';
import { equip, extensible } from '../capabilities/with-capabilities.js';
import { domainLoops } from '../domain-loops.js';
import { intentOver } from '../intent/index.js';
import { HOW_TO_GIVE_A_FOLDER } from '../shared/folder/options.js';
import { ensureAnswer } from './finalize.js';
import { readAttachmentAction } from './read-attachment.js';
import { type DefaultVars, followIntent, passOn } from './route.js';

export type { DefaultVars };

/** Hands a task to the loop whose `usage` fits it, or else works on it with the tools and skills that match. */
export function defaultLoop<Deps = unknown>({
  loops = domainLoops,
  ...rest
}: Capabilities<Action<object, Deps>> = {}): Loop<DefaultVars, Deps, JsonObject> {
  return extensible({ loops, ...rest }, (given) => defaultOver<Deps>(new Catalogue(given)));
}

function defaultOver<Deps>(catalogue: Catalogue): Loop<DefaultVars, Deps, JsonObject> {
  const intent = intentOver(catalogue);
  const options = unionOfOptions(catalogue.ofKind('loop').map(({ loop }) => loop));
  const takesFolder = 'dir' in Object(options?.properties);
  const router = defineLoop<DefaultVars, Deps, JsonObject>({
    name: 'default',
    title: { en: 'Any task', zh: '通用任务' },
    description: {
      en: 'Hands a task to the loop that fits it, or else works on it with tools and skills.',
      zh: '把任务交给合适的循环；若没有，则用工具和技能自行处理。',
    },
    instruction: (scope) =>
      render(instruction, { howToGiveFolder: takesFolder && !scope.options.dir ? HOW_TO_GIVE_A_FOLDER : '' }),
    redact: redactOfAll(catalogue),
    // A picture is most often what the task is about. A loop with a `redact` of its own still sees none.
    showAttachments: true,
    options,
    vars: { analysis: '', loop: null, capabilities: [] },
    children: [intent],
    actions: [readAttachmentAction],
    init: ({ input, options, redact }) =>
      op.Spawn({ loop: intent, input: redact(input), vars: { settings: Object.keys(options) } }),
    join: (ctx) =>
      ctx.vars.loop ? passOn(ctx.child(ctx.vars.loop)) : followIntent(catalogue, ctx.child(intent).vars, ctx),
    finalize: ensureAnswer,
    finalizeInForks: true,
  });
  return equip(router, catalogue);
}
