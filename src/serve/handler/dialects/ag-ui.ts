// The route of AG-UI clients.
import * as v from 'valibot';
import type { JsonObject } from '../../../../machines/json.js';
import { isPastDeadline } from '../../../../machines/wait.js';
import { withoutUndefined } from '../../../define/json/copy.js';
import { isEnded } from '../../../store/steps.js';
import type { RunSummary } from '../../../store/store.js';
import { formatFrame } from '../../event-stream.js';
import { Refusal } from '../../http.js';
import { type Caller, findRunOfWait, parse, readDataUrl } from '../caller.js';
import { AgUiDialect, type AgUiTarget, unlessTooLarge } from './ag-ui-dialect.js';
import { type Message, toHistory, toSnapshotEvents } from './ag-ui-messages.js';
import { answerMessageId, questionIdIn, rootIdIn } from './pieces.js';
import { ReplyEncoder } from './reply-encoder.js';
import {
  findClientCalls,
  findMessage,
  findRunToFollow,
  ignoreRefusal,
  readChatBody,
  readThread,
  respond,
  sendMessage,
} from './requests.js';

const optionalText = v.optional(v.string());
const anything = v.optional(v.unknown());
const sourceSchema = v.object({ type: v.string(), value: v.string(), mimeType: optionalText });
const contentSchema = v.union([
  v.string(),
  v.array(v.object({ type: v.string(), text: optionalText, source: v.optional(sourceSchema), metadata: anything })),
]);
const resumeSchema = v.object({
  interruptId: v.string(),
  status: v.picklist(['resolved', 'cancelled']),
  payload: anything,
});
const bodySchema = v.object({
  threadId: v.string(),
  runId: v.pipe(v.string(), v.maxLength(200)),
  messages: v.optional(v.array(v.looseObject({ id: v.string(), role: v.string() })), []),
  ...{ context: anything, state: anything, tools: anything, forwardedProps: anything },
  resume: v.optional(v.array(resumeSchema), []),
});

type Body = v.InferOutput<typeof bodySchema>;

export async function postAgUi(caller: Caller): Promise<Response> {
  const body = parse(bodySchema, await readChatBody(caller));
  const answered = await takeToolResults(caller, body);
  if (body.resume.length > 0) return resume(caller, body, answered);
  const index = body.messages.findLastIndex(({ role }) => role === 'user');
  const [waitId] = answered;
  if (waitId) return streamReply(caller, body, { runId: rootIdIn(waitId) }, answered);
  return index < 0 ? load(caller, body) : send(caller, body, index);
}

/**
 * Answers the open client tool waits from the request's tool messages. Returns the ids of those waits, except where a
 * new user message follows the result.
 */
async function takeToolResults(caller: Caller, { threadId, messages }: Body): Promise<string[]> {
  if (!messages.some(({ role }) => role === 'tool')) return [];
  const calls = await findClientCalls(caller, await caller.threads.listOpenWaits(threadId));
  const lastSaid = messages.findLastIndex(({ role }) => role === 'user');
  const isNewMessage = (message?: Message): Promise<boolean> | boolean =>
    message !== undefined &&
    !questionIdIn(message.id) &&
    findMessage(caller, threadId, message.id).then(({ known }) => !known);
  const ridesAlong = calls.size > 0 && (await isNewMessage(messages[lastSaid]));
  const answered: string[] = [];
  for (const [index, message] of messages.entries()) {
    const waitId = message.role === 'tool' && calls.get(String(message.toolCallId));
    if (!waitId) continue;
    const responding = respondWithResult(caller, threadId, waitId, message);
    if (ridesAlong && index < lastSaid) await responding.catch(ignoreRefusal);
    else answered.push(await responding.then(() => waitId));
  }
  return answered;
}

/** Answers a wait from a tool message. Its text is tried as JSON first, and then as a plain string. */
async function respondWithResult(caller: Caller, threadId: string, waitId: string, message: Message): Promise<void> {
  const error = parse(v.nullish(v.string()), message.error);
  if (error) return respond(caller, threadId, waitId, { error });
  const { text } = await readContent(message);
  const parsed = v.safeParse(v.pipe(v.string(), v.parseJson()), text);
  const respondWithText = (): Promise<void> => respond(caller, threadId, waitId, { result: text });
  if (!parsed.success) return respondWithText();
  await respond(caller, threadId, waitId, { result: parsed.output }).catch(async (thrown: unknown) => {
    // A result such as a postcode reads as a number, though its schema wants text.
    if (!(thrown instanceof Refusal && thrown.status === 422)) throw thrown;
    await respondWithText().catch(() => Promise.reject(thrown));
  });
}

/**
 * Handles a request with no user message: it sends the stored thread, and then the rest of any reply that hasn't ended.
 */
async function load(caller: Caller, body: Body): Promise<Response> {
  const { threadId, runId } = body;
  // The run is looked up before the thread is read, so that one which ends in between is still followed to its end.
  const run = await findRunToFollow(caller, threadId);
  const thread = await readThread(caller, threadId);
  const messages = toHistory(thread);
  const state = thread.vars ? unlessTooLarge({ type: 'STATE_SNAPSHOT', snapshot: thread.vars }) : [];
  const opening = [...toSnapshotEvents(messages), ...state];
  if (run) return streamReply(caller, body, { runId: run.id, messages, opening });
  const events = [
    { type: 'RUN_STARTED', threadId, runId },
    ...opening,
    { type: 'RUN_FINISHED', threadId, runId, outcome: { type: 'success' } },
  ];
  const headers = { 'content-type': 'text/event-stream; charset=utf-8', 'cache-control': 'no-store, no-transform' };
  return new Response(events.map(formatFrame).join(''), { headers });
}

async function send(caller: Caller, body: Body, index: number): Promise<Response> {
  const { threadId, messages, context, state, tools, forwardedProps } = body;
  const message = messages[index] as Message;
  const questionId = questionIdIn(message.id);
  // This message is the answer to a question, and is already stored. So the client only reconnects to that run.
  if (questionId) return streamReply(caller, body, { runId: (await findRunOfWait(caller, threadId, questionId)).id });
  const { id, known } = await findMessage(caller, threadId, message.id);
  const run = known?.run;
  // AG-UI can't say "regenerate" or "reconnect". A client that sends a known message and has dropped its finished reply
  // is taken to want a new one.
  const isRegenerating =
    run && isEnded(run.status) && index === messages.length - 1 && run.meta?.agUiRunId !== body.runId;
  if (run && !isRegenerating) return streamReply(caller, body, { runId: run.id });
  const runId = await sendMessage(caller, threadId, {
    ...(await readContent(message)),
    id,
    replace: known?.id,
    loop: parse(optionalText, Object(forwardedProps).loop),
    meta: { agUiRunId: body.runId },
    body: withoutUndefined({ context, state, tools, forwardedProps }) as JsonObject,
  });
  return streamReply(caller, body, { runId });
}

async function resume(caller: Caller, body: Body, answeredCalls: readonly string[]): Promise<Response> {
  const { threadId, messages } = body;
  const last = messages.at(-1);
  const ownVersions: string[] = [];
  let runId = '';
  for (const { interruptId: waitId, status, payload } of body.resume) {
    const run = await findRunOfWait(caller, threadId, waitId);
    runId = run.id;
    if (status === 'cancelled') await decline(caller, threadId, run, waitId);
    else await respond(caller, threadId, waitId, payload);
    if (last?.role === 'user' && last.content === Object(payload).text) ownVersions.push(answerMessageId(waitId));
  }
  const answered = [...answeredCalls, ...body.resume.map(({ interruptId }) => interruptId)];
  return streamReply(caller, body, { runId, ownVersions }, answered);
}

/** Handles a cancelled interrupt. It denies the approval if this user may decide it, and otherwise cancels the run. */
async function decline(caller: Caller, threadId: string, run: RunSummary, waitId: string): Promise<void> {
  const wait = run.waits?.find((open) => open.waitId === waitId && !isPastDeadline(open));
  if (!wait) return;
  if (await caller.runs.mayApprove(run, wait)) await respond(caller, threadId, waitId, { approved: false });
  else await caller.runs.command(run.id, { type: 'cancel' });
}

async function readContent(message: Message): Promise<{ text: string; files: File[] }> {
  const content = parse(contentSchema, message.content);
  if (typeof content === 'string') return { text: content, files: [] };
  const files = content.flatMap(({ source, metadata }) => {
    if (!source) return [];
    const mediaType = source.mimeType || 'application/octet-stream';
    const url = source.type === 'data' ? `data:${mediaType};base64,${source.value}` : source.value;
    return readDataUrl(url, parse(optionalText, Object(metadata).filename));
  });
  return { text: content.flatMap(({ text }) => text ?? []).join('\n'), files: await Promise.all(files) };
}

async function streamReply(
  caller: Caller,
  { threadId, runId, messages }: Body,
  target: Partial<AgUiTarget> & Pick<AgUiTarget, 'runId'>,
  answered: readonly string[] = [],
): Promise<Response> {
  const dialect = new AgUiDialect({ ids: { threadId, runId }, messages, ...target });
  const own = answered.filter((waitId) => rootIdIn(waitId) === target.runId);
  return caller.stream(await caller.runs.readOwnedRun(target.runId), new ReplyEncoder(target.runId, dialect, own));
}
