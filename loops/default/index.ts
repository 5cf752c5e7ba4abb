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

/**
 * Creates the `default` loop, which hands a request to the loop whose `description` and `usage` fit it. `loops` is
 * `domainLoops` unless you give it.
 *
 * Its child `intent` chooses, with one call to the speed tier, and the choice is left in `vars.loop`. Before `intent`
 * reads the request, the `redact` of every one of the loops is applied to it.
 *
 * - If a loop is chosen, `default` hands over to it and ends as that loop does. You can give `default` any option of
 *   its loops, and the chosen loop gets those that it takes.
 * - If none is chosen, or the call fails, `default` takes turns itself, with the matching tools and skills loaded.
 *   Secrets in the request and the files are masked. If it is asked about a folder that it wasn't given, it says how to
 *   give one.
 * - If the runtime has no model, it chooses by the words of the request and the names of the attachments.
 *
 * It always ends with an answer, which after a failure says what went wrong.
 *
 * The model is shown attached pictures and PDFs. Secrets in those can't be masked, so a `warning` event names each
 * file, and `loopchart chat` warns when you attach one. Of the other shipped loops that mask secrets, only `smart_qa`
 * shows them.
 *
 * Its source is an example of a child that is spawned in `init`, and whose vars decide what `join` does.
 *
 * @example
 * ```ts
 * import { defineLoop } from 'loopchart';
 * import { defaultLoop, domainLoops } from 'loopchart/loops';
 *
 * const billing = defineLoop({ name: 'billing', usage: 'Use it for invoices.', instruction: 'Explain the invoice.' });
 * export const assistant = defaultLoop({ loops: [...domainLoops, billing] });
 * ```
 */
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
