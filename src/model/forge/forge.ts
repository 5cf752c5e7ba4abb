// Makes a forge call, which is one structured model call.
import { createActor, fromPromise, waitFor } from 'xstate';
import { type AttemptLimits, type Attempts, explainGivingUp, type Fault } from '../../../machines/attempts.js';
import { forgeChart } from '../../../machines/forge.js';
import type { TimelineEntry } from '../../../machines/history.js';
import type { Message, ModelReply } from '../../../machines/prompt.js';
import { buildTargets } from '../../define/action.js';
import { checkConfig, is, oneOf, type Rules } from '../../define/checks.js';
import type { ForgeRequest } from '../../define/context.js';
import type { Emit } from '../../define/events.js';
import { toError } from '../../define/json/failure.js';
import type { Model, ModelRequest } from '../../define/model.js';
import { asObjectShape } from '../../define/schema/compose.js';
import { type Checked, compileShape, type Shape } from '../../define/schema/schema.js';
import { type Accounts, askModel, writeOutReply } from '../ask-model.js';
import { backOff } from '../back-off.js';
import { digestTimeline } from '../prompt/digest.js';
import { contextTokensOf, measureMessages } from '../prompt/tokens.js';
import { coerceToSchema } from '../reply/coerce.js';
import { chooseProtocol } from '../reply/lost-format.js';
import { NO_MODEL, type Tiers } from '../tiers.js';
import { buildForgePrompt, type ForgeBrief } from './prompt.js';

const MAX_TIMELINE_TOKENS = 2_000;

export interface ForgeSetting extends Accounts, AttemptLimits {
  readonly tiers: Tiers;
  readonly nonce: string;
  /** The model that this run asks under `schema` instead of `tools`, because it writes its tool calls as text. */
  readonly heldToSchema?: Model;
  readonly caller?: Pick<ModelRequest, 'runId' | 'meta'>;
  readonly timeline: readonly TimelineEntry[];
  readonly memories: readonly string[];
  readonly signal: AbortSignal;
  isOverBudget(): boolean;
}

const rules: Rules<ForgeRequest<unknown>> = {
  name: is.name,
  prompt: is.text,
  output: is.anything,
  tier: oneOf('speed', 'quality'),
  data: is.anything,
  stream: is.object,
  timeline: is.flag,
  maxAttempts: is.count,
  signal: is.object,
  onEvent: is.function,
};

const overBudget = { name: 'BudgetError', message: 'The budget is spent.' };

export async function forge<Value>(request: ForgeRequest<Value>, setting: ForgeSetting): Promise<Value> {
  const { name, tier = 'quality', maxAttempts } = request;
  checkConfig(`The forge call "${name}"`, request, rules, ['name', 'prompt', 'output']);
  const models = setting.tiers[tier];
  if (models.length === 0) throw toError({ name: 'ModelError', message: NO_MODEL });
  // Each call gets a signal of its own, since concurrent calls would put so many listeners on the hook's that Node
  // warns.
  const signal = AbortSignal.any([setting.signal, request.signal ?? []].flat());
  const { shape, unwrap } = asObjectShape(compileShape(request.output, `The output of the forge call "${name}"`));
  const brief = buildBrief(request, shape, setting, models[0]);
  const actions = new Map([[name, { targets: buildTargets(request.stream) }]]);
  const emit: Emit = (event) => {
    setting.emit(event);
    request.onEvent?.(event);
  };
  let value: unknown;

  async function attempt(attempts: Attempts): Promise<Fault | null> {
    signal.throwIfAborted();
    if (setting.isOverBudget()) throw toError(overBudget);
    const model = models[attempts.model] as Model;
    const { nonce } = brief;
    const protocol = model === setting.heldToSchema ? 'schema' : chooseProtocol(model, attempts);
    const prompt = buildForgePrompt(brief, protocol, attempts);
    const promptTokens = measureMessages(prompt.messages).tokens;
    if (promptTokens > contextTokensOf(model)) {
      return {
        kind: 'fatal',
        message: `The prompt of "${name}" (about ${promptTokens} tokens) doesn't fit the context of ${model.name}.`,
      };
    }
    const expected = {
      actions,
      nonce,
      streamsThoughts: false,
      forge: { name, shape, hasTool: protocol === 'tools' },
      callId: String,
    };
    const question = {
      model,
      request: { ...prompt, ...setting.caller, purpose: { kind: 'forge', name }, nonce, signal } as const,
      promptTokens,
      expected,
      attempts,
      models: models.length,
    };
    const { reply, fault } = await askModel(question, { emit, spend: setting.spend });
    signal.throwIfAborted();

    const checked: Checked = fault ? { ok: false, problem: fault.message } : await check(reply, name, shape);
    emit({
      type: 'forge',
      name,
      messages: prompt.messages as readonly Message<never>[],
      reply: writeOutReply(reply.raw),
      problem: checked.ok ? undefined : checked.problem,
    });
    if (checked.ok) {
      value = unwrap(checked.value);
      return null;
    }
    for (const stream of reply.streams) emit({ type: 'stream.discard', ...stream });
    // A forge call has no history to shorten.
    if (fault?.kind === 'overflow') return { ...fault, kind: 'fatal' };
    return fault ?? { kind: 'bad_reply', code: 'misfit', message: checked.problem };
  }

  const chart = forgeChart.provide({
    actors: {
      llm: fromPromise(({ input }) => attempt(input)),
      retry: fromPromise(({ input }) => backOff(input, emit, signal, name)),
    },
  });
  const limits =
    maxAttempts === undefined ? { maxAttempts: setting.maxAttempts, outageMs: setting.outageMs } : { maxAttempts };
  const actor = createActor(chart, { input: { models: models.length, limits } });
  // The chart may fail after an abort has ended the wait, and XState reports an error that nobody listens for.
  actor.subscribe({ error: () => {} });
  const ended = await waitFor(actor.start(), ({ status }) => status === 'done', { signal });
  if (ended.matches('failed')) throw toError(explainGivingUp(ended.context.attempts).error);
  return value as Value;
}

function buildBrief(
  request: ForgeRequest<unknown>,
  shape: Shape,
  setting: ForgeSetting,
  model: Model | undefined,
): ForgeBrief {
  const { timeline, memories } = request.timeline === false ? { timeline: [], memories: [] } : setting;
  const room = Math.min(MAX_TIMELINE_TOKENS, contextTokensOf(model) / 8);
  return {
    ...request,
    schema: shape.json,
    nonce: setting.nonce,
    timeline: digestTimeline(timeline, room),
    memory: memories.join('\n\n'),
  };
}

async function check({ calls: [call] }: ModelReply, name: string, shape: Shape): Promise<Checked> {
  if (call?.action !== name) return { ok: false, problem: `"@action" must be "${name}".` };
  return shape.check(coerceToSchema(call.fields, shape.json));
}
