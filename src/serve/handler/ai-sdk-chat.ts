// The routes of the AI SDK's `useChat`.

import * as v from 'valibot';
import { questionOf } from '../../../machines/loop/words.js';
import { isPastDeadline, WAIT_KINDS } from '../../../machines/wait.js';
import { isEnded } from '../../store/steps.js';
import type { RunSummary } from '../../store/store.js';
import { Refusal, readJson } from '../http.js';
import { answer, type Caller, fileOf, parse, runOfWait } from './caller.js';
import { type Chunk, type Continuing, type Dialect, ReplyEncoder } from './reply-encoder.js';

const optionalText = v.optional(v.string());
const approvalSchema = v.object({ id: v.string(), approved: v.optional(v.boolean()), reason: optionalText });
const partSchema = v.object({
  type: v.string(),
  ...{ text: optionalText, url: optionalText, filename: optionalText, state: optionalText },
  approval: v.optional(approvalSchema),
});
const messageSchema = v.object({ id: v.string(), role: v.string(), parts: v.array(partSchema) });
const bodySchema = v.object({
  id: v.string(),
  messages: v.array(v.unknown()),
  ...{ trigger: optionalText, messageId: v.nullish(v.string()), loop: optionalText },
});

type Message = v.InferOutput<typeof messageSchema>;

export async function postChat(caller: Caller): Promise<Response> {
  const { request, settings, threads, runs } = caller;
  const { id, messages, trigger, messageId, loop } = parse(
    bodySchema,
    await readJson(request, 'A chat', settings.maxUploadBytes),
  );
  const isRegenerating = trigger === 'regenerate-message';
  // The rest of what the client sends as the history is not read.
  const named = isRegenerating ? undefined : messages.find((message) => Object(message).id === messageId);
  const message = parse(messageSchema, named ?? messages.at(-1));
  if (message.role === 'assistant') return approve(caller, id, message);
  if (message.role !== 'user') throw new Refusal(400, "The last message must be the user's.");

  const text = message.parts.flatMap((part) => (part.type === 'text' ? (part.text ?? []) : [])).join('\n');
  const known = await threads.find(id, message.id);
  const question = (await threads.openWaits(id)).findLast(
    (wait) => WAIT_KINDS[wait.kind].from === 'owner' && !isPastDeadline(wait),
  );
  const fileParts = message.parts.filter(({ type }) => type === 'file');
  // This client has no other way to answer a question.
  if (question && !known && fileParts.length === 0) {
    const { waitId } = question;
    const run = await runOfWait(caller, id, waitId);
    await runs.command(run.id, { type: 'respond', waitId, response: { text } });
    return reply(caller, run.id, `${waitId}:answer`, { answered: [waitId], shown: [] });
  }
  const replace = isRegenerating || messageId === message.id ? known?.id : undefined;
  if (known && !replace) return reply(caller, known.run.id);
  const files = await Promise.all(fileParts.map(({ url = '', filename }) => fileOf(url, filename)));
  return reply(caller, await threads.send(id, { id: message.id, text, files, loop, replace }));
}

export async function resumeChat(caller: Caller, id: string): Promise<Response> {
  const last = await caller.threads.latestRun(id);
  return !last || isEnded(last.status) ? new Response(null, { status: 204 }) : reply(caller, last.id);
}

async function approve(caller: Caller, threadId: string, { id, parts }: Message): Promise<Response> {
  const open = parts.flatMap(({ state, approval }) => (state?.startsWith('approval-') && approval) || []);
  const decided = open.filter(({ approved }) => approved !== undefined);
  let run: RunSummary | undefined;
  for (const { id: waitId, approved = false, reason } of decided) {
    run = await runOfWait(caller, threadId, waitId);
    await answer(caller, run, { type: 'respond', waitId, response: { approved, reason } });
  }
  if (!run) throw new Refusal(400, 'There is neither a new message nor the answer to an approval.');
  return reply(caller, run.id, id, { answered: decided.map(({ id }) => id), shown: open.map(({ id }) => id) });
}

async function reply(
  caller: Caller,
  runId: string,
  messageId = `${runId}:answer`,
  continuing?: Continuing,
): Promise<Response> {
  const dialect = dialectOf(runId, messageId, caller.settings.aiSdk, continuing?.shown ?? []);
  return caller.stream(await caller.runs.ownedRun(runId), new ReplyEncoder(dialect, continuing));
}

function dialectOf(runId: string, messageId: string, version: 6 | 7, shownCalls: readonly string[]): Dialect {
  const calls = new Set(shownCalls);
  /** The texts of the current step, unless it holds something else too. Only such a step can be withdrawn. */
  let textsOfStep: string[] | undefined;
  let isInStep = false;
  const endStep = (): Chunk[] => (isInStep ? [{ type: 'finish-step' }] : []);
  const newStep = (texts?: string[]): Chunk[] => {
    const chunks = [...endStep(), { type: 'start-step' }];
    textsOfStep = texts;
    isInStep = true;
    return chunks;
  };
  const openTexts = new Set<string>();
  /** Version 6 forgets the open texts at a step's end. */
  const leaveTextStep = (): Chunk[] => {
    if (!isInStep || (textsOfStep && openTexts.size === 0)) return newStep();
    textsOfStep = undefined;
    return [];
  };
  return {
    headers: { 'x-vercel-ai-ui-message-stream': 'v1' },
    trailer: 'data: [DONE]\n\n',
    begin: () => [{ type: 'start', messageId, messageMetadata: { runId } }],
    startText(id) {
      const step = textsOfStep || openTexts.size > 0 ? [] : newStep([]);
      textsOfStep?.push(id);
      openTexts.add(id);
      return [...step, { type: 'text-start', id, providerMetadata: { loopchart: { id } } }];
    },
    addText: (id, delta) => [{ type: 'text-delta', id, delta }],
    endText(id) {
      openTexts.delete(id);
      return [{ type: 'text-end', id }];
    },
    withdraw(ids) {
      const reset = version === 7 ? (textsOfStep?.splice(0) ?? []) : [];
      const marked = ids.filter((id) => !reset.includes(id));
      if (marked.length > 0) textsOfStep = undefined;
      return [
        ...(reset.length > 0 ? [{ type: 'reset-step' }] : []),
        ...(marked.length > 0 ? markWithdrawn(marked) : []),
      ];
    },
    startWait(wait) {
      const { waitId: id } = wait;
      if (wait.kind !== 'approval') {
        const text = [
          { type: 'text-start', id },
          { type: 'text-delta', id, delta: questionOf(wait) },
          { type: 'text-end', id },
        ];
        return [...leaveTextStep(), ...text];
      }
      calls.add(id);
      return [
        ...leaveTextStep(),
        { type: 'tool-input-available', toolCallId: id, toolName: wait.action, input: wait.params },
        { type: 'tool-approval-request', approvalId: id, toolCallId: id },
      ];
    },
    endWait(toolCallId, how) {
      if (!calls.delete(toolCallId)) return [];
      if (how === 'approved') return [{ type: 'tool-output-available', toolCallId, output: { approved: true } }];
      if (how === 'denied') return [{ type: 'tool-output-denied', toolCallId }];
      return [{ type: 'tool-output-error', toolCallId, errorText: 'It was not approved, and did not run.' }];
    },
    vars: (vars) => [{ type: 'message-metadata', messageMetadata: { vars } }],
    other: (event) => [{ type: event.type === 'status' ? 'data-status' : 'data-event', data: event, transient: true }],
    pause: () => [...endStep(), { type: 'finish', finishReason: calls.size > 0 ? 'tool-calls' : 'stop' }],
    finish: ({ status, output }) =>
      status === 'cancelled'
        ? [{ type: 'abort' }]
        : [...endStep(), { type: 'finish', finishReason: 'stop', messageMetadata: { output } }],
    fail: (errorText) => [{ type: 'error', errorText }],
  };
}

/** For text that the client can't take back. A page that hides discarded parts hides the notice too, and any other shows it. */
function markWithdrawn(ids: readonly string[]): Chunk[] {
  const id = `${ids.at(-1)}:withdrawn`;
  return [
    { type: 'text-start', id, providerMetadata: { loopchart: { id } } },
    { type: 'text-delta', id, delta: '\n\n(The text above was withdrawn.)\n\n' },
    { type: 'text-end', id },
    ...[...ids, id].map((discarded) => ({ type: 'data-discarded', data: { id: discarded } })),
  ];
}
