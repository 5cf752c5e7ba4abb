import { platform } from '#platform';
import type { JsonObject } from '../../machines/json.js';
import type { AttachmentRecord, Background } from '../../machines/loop/context.js';
import type { LoopEvent } from '../../machines/loop/events.js';
import type { Span } from '../../machines/thread.js';
import type { Attachment } from '../define/context.js';
import { frozenCopy, withoutUndefined } from '../define/json/copy.js';
import { toFailure } from '../define/json/failure.js';
import { propertiesOf } from '../define/schema/schema.js';
import { clipToTokens, estimateTokens } from '../model/prompt/tokens.js';
import { checkPrices, explainUnknownModel } from '../model/tiers.js';
import { enterThread } from './thread/enter.js';
import { computeWindow, explainMissingDeps, type StageEnv } from './work/env.js';
import { readAttachedFiles } from './work/keep-files.js';
import { readAttachments } from './work/read-attachments.js';

const MAX_MEMORY_TOKENS = 1_000;

/** Checks the options, and gathers what the run starts from. */
export async function start(env: StageEnv): Promise<LoopEvent> {
  const { refusal } = env.context.run;
  if (refusal) return { type: 'op.Fail', error: refusal };
  const lack =
    explainMissingDeps(env.loop, env.resources.deps) ?? explainUnknownModel(env.resources.tiers, env.context.run.model);
  if (lack) return { type: 'op.Fail', error: { name: 'TypeError', message: lack } };
  try {
    if (env.context.run.settings.budget.usd !== undefined) checkPrices(env.resources.tiers, env.loop.name);
    const options = await checkOptions(env);
    const thread = env.context.run.parentId ? undefined : env.resources.thread;
    if (thread && !(await enterThread(thread, env))) return { type: 'cancel' };
    await env.resources.thread?.keepFoundSecrets(env.screen.takenFromConversation);
    const nonce = env.resources.conversation?.view.nonceOf(env.context.run.loop);
    const background = await gatherBackground(env, thread?.span);
    const files = await readAttachedFiles(env);
    const { notes, secrets } = await readAttachments(env);
    // The input may repeat a secret of the thread, which has only now been read.
    const { input, redactedInput: known = input } = env.context.run;
    const masked = env.screen.mask(known);
    const redactedInput = masked === known ? undefined : masked;
    return withoutUndefined({
      type: 'run.started',
      options,
      background,
      files: files.length > 0 ? files : undefined,
      attachments: notes.length > 0 ? notes : undefined,
      nonce,
      redactedInput,
      secrets,
    });
  } catch (thrown) {
    return { type: 'op.Fail', error: toFailure(thrown) };
  }
}

async function checkOptions({ loop, context: { options } }: StageEnv): Promise<JsonObject> {
  const schema = loop.options?.json ?? {};
  const known = Object.keys(propertiesOf(schema));
  const isClosed = !loop.options || (schema.properties !== undefined && !schema.additionalProperties);
  const stray = isClosed ? Object.keys(options).find((key) => !known.includes(key)) : undefined;
  if (stray !== undefined)
    throw new TypeError(`"${loop.name}" has no option "${stray}". Its options: ${known.join(', ') || 'none'}.`);
  const checked = await loop.options?.check(options);
  if (checked && !checked.ok) throw new TypeError(`The options of "${loop.name}" are not valid: ${checked.problem}`);
  return checked ? frozenCopy(checked.value, 'options') : options;
}

async function gatherBackground(env: StageEnv, thread: Span | undefined): Promise<Background> {
  const { resources, context } = env;
  const keepsHashes = resources.durable && !context.run.parentId && resources.attachments.length > 0;
  const masked = env.screen.maskedSpans;
  return withoutUndefined({
    thread,
    earlier: context.background.earlier,
    masked: masked.length > 0 ? masked : undefined,
    memories: await recall(env),
    attachments: keepsHashes ? await Promise.all(resources.attachments.map(hashAttachment)) : undefined,
  });
}

export async function hashAttachment(attachment: Attachment): Promise<AttachmentRecord> {
  return withoutUndefined({
    name: attachment.name,
    ref: attachment.ref,
    mediaType: attachment.mediaType,
    sha256: await platform.sha256(attachment.open()),
  });
}

/** Recalls memories for the run. If that fails, the run emits a warning and goes on without them. */
async function recall(env: StageEnv): Promise<string[] | undefined> {
  const { resources, context, io } = env;
  const { memoryScope: scope, input, parentId } = context.run;
  if (!resources.memory) return undefined;
  try {
    if (!scope) throw new Error('the run has no "memoryScope"');
    const maxTokens = Math.min(MAX_MEMORY_TOKENS, computeWindow(env) / 10);
    const found = await resources.memory.recall({ scope, query: env.screen.redact(input), signal: io.signal });
    return takeWithin(
      found.map((text) => clipToTokens(text, maxTokens / 2)),
      maxTokens,
      (text) => text,
    );
  } catch (thrown) {
    if (!parentId) io.emit({ type: 'warning', message: `Memory is not used: ${toFailure(thrown).message}` });
    return undefined;
  }
}

function takeWithin<Item>(items: readonly Item[], maxTokens: number, textOf: (item: Item) => string): Item[] {
  let left = maxTokens;
  return items.filter((item) => {
    left -= estimateTokens(textOf(item));
    return left >= 0;
  });
}
