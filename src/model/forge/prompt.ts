import { type Attempts, listStandingFaults } from '../../../machines/attempts.js';
import type { JsonObject } from '../../../machines/json.js';
import * as templates from '../../../prompts/engine.generated.js';
import type { ForgeRequest } from '../../define/context.js';
import { toShownJson } from '../../define/json/copy.js';
import type { ModelRequest, Protocol } from '../../define/model.js';
import { addActionField } from '../../define/schema/compose.js';
import { render } from '../../define/template/template.js';
import { describeParams } from '../prompt/actions.js';
import { defuse, joinParagraphs, jsonToText, writeSection } from '../prompt/text.js';
import { hasLostFormat } from '../reply/lost-format.js';

export interface ForgeBrief extends Pick<ForgeRequest<unknown>, 'name' | 'prompt' | 'data'> {
  readonly schema: JsonObject;
  readonly nonce: string;
  readonly timeline: string;
  readonly memory: string;
}

export function buildForgePrompt(
  brief: ForgeBrief,
  protocol: Protocol,
  attempts: Attempts,
): Pick<ModelRequest, 'messages' | 'tools' | 'schema' | 'optionalSchema'> {
  const { name, prompt, data, schema, nonce, timeline, memory } = brief;
  const problem = listStandingFaults(attempts).findLast((fault) => fault.kind === 'bad_reply')?.message ?? '';
  const scope = { name, protocol, problem, ...describeParams(schema) };
  const system = defuse(render(templates.forgeSystem, scope));
  const user = joinParagraphs(
    memory && writeSection('MEMORY', nonce, memory),
    timeline && writeSection('TIMELINE', nonce, timeline),
    data !== undefined && writeSection('DATA', nonce, jsonToText(toShownJson(data))),
    writeSection('FORGE', nonce, prompt),
    defuse(render(templates.forgeTail, scope)),
  );
  return {
    messages: [
      { role: 'system', content: system },
      { role: 'user', content: user },
    ],
    ...(protocol === 'tools' && { tools: [{ name, description: 'Give the result of the task.', parameters: schema }] }),
    ...(protocol === 'schema' && { schema: addActionField(name, schema) }),
    ...(protocol === 'text' && hasLostFormat(attempts.faults) && { optionalSchema: addActionField(name, schema) }),
  };
}
