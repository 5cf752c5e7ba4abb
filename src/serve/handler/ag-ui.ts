// The route of AG-UI clients.

import * as v from 'valibot';
import { questionOf } from '../../../machines/loop/words.js';
import { isPastDeadline, takesDecision, WAIT_KINDS } from '../../../machines/wait.js';
import type { OpenWait } from '../../run/session/waits.js';
import { isEnded } from '../../store/steps.js';
import type { RunSummary } from '../../store/store.js';
import { commandOf } from '../commands.js';
import { Refusal, readJson } from '../http.js';
import type { Command } from '../protocol.js';
import { answer, type Caller, fileOf, parse, runOfWait } from './caller.js';
import { type Chunk, type Dialect, ReplyEncoder } from './reply-encoder.js';

const optionalText = v.optional(v.string());
const sourceSchema = v.object({ type: v.string(), value: v.string(), mimeType: optionalText });
const contentSchema = v.union([
  v.string(),
  v.array(
    v.object({
      type: v.string(),
      text: optionalText,
      source: v.optional(sourceSchema),
      metadata: v.optional(v.unknown()),
    }),
  ),
]);
const resumeSchema = v.object({
  interruptId: v.string(),
  status: v.picklist(['resolved', 'cancelled']),
  payload: v.optional(v.unknown()),
});
const bodySchema = v.object({
  threadId: v.string(),
  runId: v.pipe(v.string(), v.maxLength(200)),
  messages: v.optional(v.array(v.looseObject({ id: v.string(), role: v.string() })), []),
  forwardedProps: v.optional(v.unknown()),
  resume: v.optional(v.array(resumeSchema), []),
});

type Body = v.InferOutput<typeof bodySchema>;
type Message = Body['messages'][number];

export async function postAgUi(caller: Caller): Promise<Response> {
  const body = parse(bodySchema, await readJson(caller.request, 'A run', caller.settings.maxUploadBytes));
  return body.resume.length > 0 ? resume(caller, body) : send(caller, body);
}

async function send(caller: Caller, body: Body): Promise<Response> {
  const { threads, runs } = caller;
  const { threadId, messages } = body;
  const index = messages.findLastIndex(({ role }) => role === 'user');
  const message = messages[index];
  if (!message) throw new Refusal(400, 'There is neither a user message nor a "resume".');
  const known = await threads.find(threadId, message.id);
  let run = known?.run;
  // The protocol has no word for either: a client that has dropped a finished reply wants another, and any other has reconnected.
  const isRegenerating =
    run && isEnded(run.status) && index === messages.length - 1 && run.meta?.agUiRunId !== body.runId;
  if (!run || isRegenerating) {
    const loop = parse(optionalText, Object(body.forwardedProps).loop);
    const said = { id: message.id, replace: known?.id, loop, meta: { agUiRunId: body.runId } };
    run = await runs.ownedRun(await threads.send(threadId, { ...said, ...(await contentOf(message)) }));
  }
  return caller.stream(run, new ReplyEncoder(dialectOf(body, messages.slice(0, index + 1), [])));
}

async function resume(caller: Caller, body: Body): Promise<Response> {
  const { runs } = caller;
  const calls: string[] = [];
  let runId = '';
  for (const { interruptId: waitId, status, payload } of body.resume) {
    const run = await runOfWait(caller, body.threadId, waitId);
    runId = run.id;
    if (takesDecision((await runs.waitOf(run, waitId)) as OpenWait)) calls.push(waitId);
    if (status === 'cancelled') await decline(caller, run, waitId);
    else
      await answer(
        caller,
        run,
        commandOf({ type: 'respond', waitId, response: payload }) as Command & { type: 'respond' },
      );
  }
  const answered = body.resume.map(({ interruptId }) => interruptId);
  // If this request is being repeated, what the first one brought comes again.
  const lastAsked = body.messages.findLastIndex(({ id }) => answered.some((waitId) => id === `${waitId}:wait`));
  const kept = lastAsked < 0 ? body.messages : body.messages.slice(0, lastAsked + 1);
  return caller.stream(
    await runs.ownedRun(runId),
    new ReplyEncoder(dialectOf(body, kept, calls), { answered, shown: answered }),
  );
}

/** A denial, from one who may give it. Otherwise the run can't go on. */
async function decline(caller: Caller, run: RunSummary, waitId: string): Promise<void> {
  const wait = run.waits?.find((open) => open.waitId === waitId && !isPastDeadline(open));
  if (!wait) return;
  if (await caller.runs.mayApprove(run, wait))
    await answer(caller, run, { type: 'respond', waitId, response: { approved: false } });
  else await caller.runs.command(run.id, { type: 'cancel' });
}

async function contentOf(message: Message): Promise<{ text: string; files: File[] }> {
  const content = parse(contentSchema, message.content);
  if (typeof content === 'string') return { text: content, files: [] };
  const files = content.flatMap(({ source, metadata }) => {
    if (!source) return [];
    const url = source.type === 'data' ? `data:${source.mimeType ?? ''};base64,${source.value}` : source.value;
    return fileOf(url, parse(optionalText, Object(metadata).filename));
  });
  return { text: content.flatMap(({ text }) => text ?? []).join('\n'), files: await Promise.all(files) };
}

/** `kept` are the client's messages that stay. A snapshot of them is the only way to take text back. */
function dialectOf(
  { threadId, runId, messages: sent }: Body,
  kept: readonly Message[],
  shownCalls: readonly string[],
): Dialect {
  const messages = new Map<string, Message>(kept.map((message) => [message.id, message]));
  const calls = new Set(shownCalls);
  const snapshot = (): Chunk => ({ type: 'MESSAGES_SNAPSHOT', messages: structuredClone([...messages.values()]) });
  const finished = (outcome: object, result?: unknown): Chunk[] => [
    { type: 'RUN_FINISHED', threadId, runId, outcome, result: result ?? undefined },
  ];
  const dialect: Dialect = {
    begin: () => [{ type: 'RUN_STARTED', threadId, runId }, ...(kept.length < sent.length ? [snapshot()] : [])],
    startText(messageId) {
      messages.set(messageId, { id: messageId, role: 'assistant', content: '' });
      return [{ type: 'TEXT_MESSAGE_START', messageId, role: 'assistant' }];
    },
    addText(messageId, delta) {
      (messages.get(messageId) as Message).content += delta;
      return [{ type: 'TEXT_MESSAGE_CONTENT', messageId, delta }];
    },
    endText: (messageId) => [{ type: 'TEXT_MESSAGE_END', messageId }],
    withdraw(ids) {
      for (const id of ids) messages.delete(id);
      return [snapshot()];
    },
    startWait(wait) {
      const { waitId: toolCallId } = wait;
      const id = `${toolCallId}:wait`;
      if (wait.kind !== 'approval')
        return [...dialect.startText(id), ...dialect.addText(id, questionOf(wait) ?? ''), ...dialect.endText(id)];
      const call = { name: wait.action, arguments: JSON.stringify(wait.params) };
      messages.set(id, { id, role: 'assistant', toolCalls: [{ id: toolCallId, type: 'function', function: call }] });
      calls.add(toolCallId);
      return [
        { type: 'TOOL_CALL_START', toolCallId, toolCallName: call.name, parentMessageId: id },
        { type: 'TOOL_CALL_ARGS', toolCallId, delta: call.arguments },
        { type: 'TOOL_CALL_END', toolCallId },
      ];
    },
    endWait(toolCallId, how) {
      if (!calls.delete(toolCallId)) return [];
      const [messageId, content] = [`${toolCallId}:result`, JSON.stringify({ approved: how === 'approved' })];
      messages.set(messageId, { id: messageId, role: 'tool', toolCallId, content });
      return [{ type: 'TOOL_CALL_RESULT', messageId, toolCallId, content, role: 'tool' }];
    },
    vars: (vars) => [{ type: 'STATE_SNAPSHOT', snapshot: vars }],
    other: (event) => [{ type: 'CUSTOM', name: event.type, value: event }],
    pause: (waits) => finished({ type: 'interrupt', interrupts: waits.map(interruptOf) }),
    finish: ({ status, output }) => finished({ type: status === 'cancelled' ? 'cancelled' : 'success' }, output),
    fail: (message) => [{ type: 'RUN_ERROR', message }],
  };
  return dialect;
}

function interruptOf(wait: OpenWait): object {
  const { waitId: id, kind: reason, deadline } = wait;
  return {
    ...{ id, reason, expiresAt: deadline && new Date(deadline).toISOString() },
    ...('action' in wait ? { toolCallId: id } : { message: wait.question }),
    responseSchema: WAIT_KINDS[wait.kind].reply,
  };
}
