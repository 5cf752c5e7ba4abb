import type { JsonObject } from '../../../../machines/json.js';
import { type Action, defineAction, defineTool } from '../../../define/action.js';
import { DefinitionError } from '../../../define/checks.js';
import type { ActionCtx } from '../../../define/context.js';
import { op } from '../../../define/op.js';
import { convertSchema, findValidator } from './flexible-schema.js';
import { flattenTold, readModelOutput, type Told } from './model-output.js';
import type { AiSdkTool } from './tool.js';

type Ctx = ActionCtx<unknown>;
/** This type has no callbacks, since TypeScript would infer the input type of an inline `tool()` from them. */
type ToolsByName = Readonly<Record<string, { readonly inputSchema: object }>>;

/**
 * Turns tools of AI SDK 6 or 7, dynamic ones too, into actions that work with any model. Each action is named by its
 * tool's key. Change one with `with`, as in `action.with({ editable: true })`.
 *
 * - `inputSchema` may be from zod 3 or 4, valibot or `jsonSchema()`, a lazy schema, or any Standard Schema that gives
 *   its JSON Schema. With no `validate`, calls are checked against the JSON Schema. A JSON Schema that is a promise is
 *   refused.
 * - `execute` gets `ctx.stepId` as `toolCallId`, and `ctx.signal` as `abortSignal`. The run's `deps` are its
 *   `experimental_context` and its `context`, which `contextSchema` checks. `messages` has the thread's messages and
 *   answers as text, after `redact`. If `execute` is a generator, only its last value is used. The earlier values
 *   aren't sent as a status, since that would reach browsers that may not see the tool.
 * - A tool with no `execute` runs in the user's page, and its result must fit `outputSchema`.
 * - A tool with `needsApproval` waits for an approval. Tools without it run side by side, as in the AI SDK.
 * - The model is told what `toModelOutput` returns, while the message's part keeps the real output. An error there
 *   fails the call. Files are shown to the model, except one at a URL or from a page, which is only named.
 * - `onInputStart` and `onInputAvailable` are called just before `execute`. `onInputDelta`, `strict` and
 *   `providerOptions` are not used.
 *
 * A tool that the provider runs, such as web search, is refused here. Give it to `aiSdkModel` instead.
 *
 * @example
 * ```ts
 * import { tool } from 'ai';
 * import { defineLoop } from 'loopchart';
 * import { aiSdkTools } from 'loopchart/ai-sdk';
 * import { z } from 'zod';
 *
 * const weather = tool({
 *   description: 'Get the weather in a city.',
 *   inputSchema: z.object({ city: z.string() }),
 *   execute: ({ city }) => ({ city, celsius: 21 }),
 * });
 * export const assistant = defineLoop({ name: 'assistant', instruction: 'Help.', actions: aiSdkTools({ weather }) });
 * ```
 */
export function aiSdkTools<Tools extends ToolsByName>(tools: Tools): Action[] {
  if (Object(tools) !== tools || Array.isArray(tools) || tools instanceof Promise || Object(tools).inputSchema)
    throw new DefinitionError('aiSdkTools takes an object of tools by name, as in aiSdkTools({ weather }).');
  return Object.entries(tools).map(([name, tool]) => convertTool(name, tool));
}

function convertTool(name: string, tool: AiSdkTool): Action {
  const owner = `Tool "${name}"`;
  if (tool?.type === 'provider') {
    throw new DefinitionError(
      `${owner} is a provider's own. If the provider runs it, pass it as aiSdkModel(model, { tools: { ${name} } }). If your code runs it, write it with tool().`,
    );
  }
  if (!tool?.inputSchema) throw new DefinitionError(`${owner} has no "inputSchema". Make it with the AI SDK's tool().`);
  const { needsApproval, outputSchema } = tool;
  const common = {
    name,
    description: describeTool(tool, owner) || tool.title || name,
    params: convertSchema(tool.inputSchema, `${owner}'s inputSchema`),
    example: tool.inputExamples?.[0]?.input as JsonObject | undefined,
    approval:
      typeof needsApproval === 'function'
        ? async (input: unknown, ctx: Ctx) =>
            Boolean(await needsApproval(input as never, (await createOptions(tool, ctx)) as never))
        : needsApproval,
  };
  const askTool = async (output: unknown, ctx: Ctx): Promise<Told> =>
    readModelOutput(await tool.toModelOutput?.({ toolCallId: ctx.stepId, input: ctx.params, output } as never), name);
  if (!tool.execute) {
    return defineTool<unknown>({
      ...common,
      client: true,
      result: outputSchema && convertSchema(outputSchema, `${owner}'s outputSchema`),
      toFeedback: tool.toModelOutput && (async (result, ctx) => flattenTold(await askTool(result, ctx))),
    });
  }
  return defineAction<unknown>({
    ...common,
    // The AI SDK runs the calls of one reply side by side.
    parallel: !needsApproval,
    async handle(ctx) {
      const output = await execute(tool, ctx);
      if (!tool.toModelOutput) return op.Continue({ feedback: output });
      const { error, ...told } = await askTool(output, ctx);
      if (error !== undefined) throw new Error(error);
      return op.Continue({ ...told, shown: output ?? null });
    },
  });
}

function describeTool({ description }: AiSdkTool, owner: string): string | undefined {
  if (typeof description !== 'function') return description;
  return description({
    get context(): never {
      throw new DefinitionError(`${owner}'s description reads its context, but is the same in every run. Give a text.`);
    },
  } as never);
}

/** Runs the tool and returns its output. The output of a generator is its last value. */
async function execute(tool: AiSdkTool, ctx: Ctx): Promise<unknown> {
  const options = await createOptions(tool, ctx);
  await tool.onInputStart?.(options as never);
  await tool.onInputAvailable?.({ ...options, input: ctx.params } as never);
  const returned = tool.execute?.(ctx.params as never, options as never);
  if (!(Symbol.asyncIterator in Object(returned))) return returned;
  let last: unknown;
  for await (last of returned as AsyncIterable<unknown>) ctx.signal.throwIfAborted();
  return last;
}

async function createOptions({ contextSchema }: AiSdkTool, ctx: Ctx): Promise<object> {
  const checked = (await (contextSchema && findValidator(contextSchema))?.(ctx.deps)) ?? { value: ctx.deps };
  if (checked.issues) {
    const problems = checked.issues.map(({ path = [], message }) =>
      [path.map((part) => String(Object(part).key ?? part)).join('.'), message].filter(Boolean).join(': '),
    );
    throw new TypeError(`The run's deps don't fit the tool's contextSchema: ${problems.join('; ')}`);
  }
  const earlier = ctx.conversation.flatMap(({ input, answer }) => [
    { role: 'user', content: input },
    ...(answer ? [{ role: 'assistant', content: answer }] : []),
  ]);
  return {
    toolCallId: ctx.stepId,
    abortSignal: ctx.signal,
    // Tools pass these on to other models, so they hold no more than the loop's own model was sent.
    messages: [...earlier, { role: 'user', content: ctx.redact(ctx.input) }],
    context: checked.value,
    experimental_context: ctx.deps,
  };
}
