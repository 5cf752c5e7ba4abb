// The routes of the AI SDK's `useChat`.
import type { JsonObject } from '../../../../machines/json.js';
import type { RunWait } from '../../../../machines/thread.js';
import { isPastDeadline } from '../../../../machines/wait.js';
import { withoutUndefined } from '../../../define/json/copy.js';
import type { RunSummary } from '../../../store/store.js';
import { jsonResponse, Refusal } from '../../http.js';
import { type Caller, findRunOfWait, parse, readDataUrl } from '../caller.js';
import { questionIdIn, rootIdIn } from './pieces.js';
import { ReplyEncoder } from './reply-encoder.js';
import {
  findClientCalls,
  findMessage,
  findRunToFollow,
  ignoreRefusal,
  readChatBody,
  readParts,
  readThread,
  respond,
  sendMessage,
  toResponse,
} from './requests.js';
import { UiDialect, type UiTarget } from './ui-dialect.js';
import { replyMessageId, toUiMessages } from './ui-messages.js';
import {
  findReplies,
  messageSchema,
  readPieceId,
  requestSchema,
  type SentMessage,
  type SentPart,
} from './ui-request.js';

/** How many recent runs are searched for a question that a repeated message has already answered. */
const RECENT_RUNS = 5;

/** What one request has posted. `replies` are the other assistant messages in the client's history. */
type Posted = {
  readonly threadId: string;
  readonly message: SentMessage;
  readonly replies: readonly SentMessage[];
  readonly waits: readonly RunWait[];
};

export async function readChat(caller: Caller, id: string): Promise<Response> {
  return jsonResponse(toUiMessages(await readThread(caller, id)));
}

export async function resumeChat(caller: Caller, id: string): Promise<Response> {
  const run = await findRunToFollow(caller, id);
  if (!run) return new Response(null, { status: 204 });
  return streamReply(caller, run.id, { after: (await findAnswered(caller, run)).at(-1) });
}

export async function postChat(caller: Caller): Promise<Response> {
  const {
    id: threadId,
    messages,
    message: only,
    trigger,
    messageId,
    ...body
  } = parse(requestSchema, await readChatBody(caller));
  const isRegenerating = trigger === 'regenerate-message';
  const history = only === undefined ? messages : [...messages, only];
  const named = isRegenerating ? undefined : history.findLast((one) => Object(one).id === messageId);
  const message = parse(messageSchema, named ?? history.at(-1));
  if (message.role !== 'user' && message.role !== 'assistant')
    throw new Refusal(400, "The last message must be the user's.");

  const waits = await caller.threads.listOpenWaits(threadId);
  const replies = findReplies(history).filter(({ id }) => id !== message.id);
  const posted = { threadId, message, replies, waits };
  // `useChat` doesn't post when the user answers a card in an earlier message. That response arrives in the history of
  // the next request.
  for (const { waitId, response } of await findResponses(caller, waits, replies))
    await respond(caller, threadId, waitId, response).catch(ignoreRefusal);
  if (message.role === 'assistant') return continueReply(caller, posted);

  const isEdit = messageId === message.id;
  const text = message.parts.flatMap((part) => (part.type === 'text' ? (part.text ?? []) : [])).join('\n');
  const { id, known } = await findMessage(caller, threadId, message.id);
  if (known && !isEdit && !isRegenerating) return streamReply(caller, known.run.id);
  // A file with no URL stands for a stored one, which an edit keeps.
  const fileParts = message.parts.filter(({ type, url }) => type === 'file' && url !== '');
  if (!known) {
    const repeated = await findRepeatedAnswer(caller, posted);
    if (repeated && isEdit)
      throw new Refusal(409, "The answer to a question can't be edited. Edit the message that led to the question.");
    if (repeated) return streamReply(caller, repeated.runId, { after: repeated.questionId });
    const question = waits.findLast((wait) => wait.kind === 'question' && !isPastDeadline(wait));
    if (question && fileParts.length === 0 && text.trim() !== '')
      return answerQuestion(caller, posted, question.waitId, text);
  }
  const files = await Promise.all(fileParts.map(readFile));
  const said = { id, text, files, loop: body.loop, replace: known?.id, body: body as JsonObject };
  return streamReply(caller, await sendMessage(caller, threadId, said));
}

/** Takes a user message as the answer to an open question, since `useChat` has no other way to give one. */
async function answerQuestion(caller: Caller, posted: Posted, waitId: string, text: string): Promise<Response> {
  const runId = rootIdIn(waitId);
  await caller.runs.command(runId, toResponse(waitId, { text }, posted.message.id));
  return streamReply(caller, runId, { after: waitId, elsewhere: findPartsOfRun(posted, runId) }, [waitId]);
}

/** Finds the question that this same message has already answered. Returns undefined if the message is new. */
async function findRepeatedAnswer(
  caller: Caller,
  { threadId, message, replies, waits }: Posted,
): Promise<{ runId: string; questionId?: string } | undefined> {
  const { threads, runs, settings } = caller;
  const loaded = questionIdIn(message.id);
  if (loaded && (await threads.findRun(threadId, rootIdIn(loaded))))
    return { runId: rootIdIn(loaded), questionId: loaded };

  const latest = await threads.findLatestRun(threadId);
  if (!latest) return undefined;
  const recent = await settings.runs.store.list({ thread: latest.thread, limit: RECENT_RUNS });
  const askers = waits.flatMap(({ kind, waitId }) => (kind === 'question' ? waitId : []));
  const others = new Set([...askers, ...replies.slice(-1).map(({ id }) => id)].map(rootIdIn));
  for (const { id } of recent) others.delete(id);
  for (const run of [...recent, ...(await Promise.all([...others].map((id) => threads.findRun(threadId, id))))]) {
    if (!run || !(await runs.hasApplied(run, { type: 'respond', id: message.id }))) continue;
    const answered = await findAnswered(caller, run);
    const asked = replies.flatMap(({ parts }) => parts.map(readPieceId)).findLast((id) => id && answered.includes(id));
    return { runId: run.id, questionId: asked ?? answered.at(-1) };
  }
  return undefined;
}

/**
 * Continues an assistant message, after the page has decided an approval or run a tool, or to show what others have
 * decided.
 */
async function continueReply(caller: Caller, posted: Posted): Promise<Response> {
  const { threadId, message, waits } = posted;
  const { id: messageId, parts } = message;
  const approval = parts.findLast(({ state }) => state === 'approval-responded')?.approval;
  const run = approval
    ? await findRunOfWait(caller, threadId, approval.id)
    : await caller.threads.findRun(threadId, rootIdIn(messageId));
  if (!run) throw new Refusal(400, "There is neither a new message nor a reply of this thread's to go on with.");
  const responses = await findResponses(caller, waits, [message]);
  for (const { waitId, response } of responses) await respond(caller, threadId, waitId, response);
  const answered = responses.map(({ waitId }) => waitId).filter((waitId) => rootIdIn(waitId) === run.id);
  const after = messageId.replace(/:answer$/, '');
  return streamReply(caller, run.id, { messageId, after, parts, elsewhere: findPartsOfRun(posted, run.id) }, answered);
}

/** Collects the responses to open waits from the tool cards in these messages. */
async function findResponses(
  caller: Caller,
  waits: readonly RunWait[],
  messages: readonly SentMessage[],
): Promise<{ waitId: string; response: object }[]> {
  const parts = messages.flatMap((message) => message.parts);
  const hasOutput = ({ state, providerExecuted }: SentPart): boolean =>
    (state === 'output-available' || state === 'output-error') && !providerExecuted;
  const clientCalls = await findClientCalls(caller, parts.some(hasOutput) ? waits : []);
  return parts.flatMap((part): { waitId: string; response: object } | [] => {
    const { state, approval, toolCallId = '', input: params, output = null, errorText = '' } = part;
    if (state === 'approval-responded' && approval?.approved !== undefined) {
      const { id: waitId, approved, reason } = approval;
      const isOpen = waits.some((wait) => wait.waitId === waitId);
      return isOpen ? { waitId, response: withoutUndefined({ approved, reason, params }) } : [];
    }
    const waitId = hasOutput(part) && clientCalls.get(toolCallId);
    return waitId ? { waitId, response: state === 'output-error' ? { error: errorText } : { result: output } } : [];
  });
}

function findPartsOfRun({ replies }: Posted, runId: string): SentPart[] {
  return replies.flatMap(({ id, parts }) => (rootIdIn(id) === runId ? parts : []));
}

/** The ids of the run's questions that have an answer. */
async function findAnswered(caller: Caller, run: RunSummary): Promise<string[]> {
  const parts = await readParts(caller, run);
  return parts.flatMap((part) => (part.type === 'question' && part.answer !== undefined ? part.id : []));
}

async function readFile({ url = '', filename, mediaType }: SentPart): Promise<File> {
  const file = await readDataUrl(url, filename);
  return new File([file], file.name, { type: mediaType || file.type });
}

async function streamReply(
  caller: Caller,
  runId: string,
  target: Partial<UiTarget> = {},
  answered: readonly string[] = [],
): Promise<Response> {
  const messageId = replyMessageId(runId, target.after);
  const dialect = new UiDialect({ runId, messageId, ...target }, caller.settings.aiSdk);
  return caller.stream(await caller.runs.readOwnedRun(runId), new ReplyEncoder(runId, dialect, answered));
}
