import type { Window } from '../../machines/loop/context.js';
import { hasFloor } from '../../machines/loop/context.js';
import type { LoopEvent } from '../../machines/loop/events.js';
import { isPromptOutdated } from '../../machines/loop/turn.js';
import { holdsWords } from '../../machines/loop/words.js';
import type { Usage } from '../../machines/outcome.js';
import type { ModelReply, Prompt, Message as PromptMessage, Protocol } from '../../machines/prompt.js';
import type { Message, Model } from '../define/model.js';
import { maskFields } from '../define/secrets/taken.js';
import { type Answered, askModel, noReply, type Question } from '../model/ask-model.js';
import { MIN_COMPARED_TOKENS, MIN_WINDOW_TOKENS } from '../model/cut-prompt.js';
import { buildChoiceSchema } from '../model/prompt/actions.js';
import { buildPromptTarget } from '../model/prompt/build.js';
import { withMeanwhile } from '../model/prompt/earlier/meanwhile.js';
import { assembleMessages } from '../model/prompt/earlier/within-room.js';
import { listOfferedActions } from '../model/prompt/offered.js';
import { findWording } from '../model/prompt/target.js';
import type { Expected } from '../model/reply/incoming-reply.js';
import { hasLostFormat } from '../model/reply/lost-format.js';
import { holdsMarker } from '../model/reply/stray-markers.js';
import { callerOf, computeWindow, listTurnModels, type StageEnv } from './work/env.js';
import { dropRefusedReasoning, findRefused, refuseReasoning } from './work/refusals.js';
import { describeSent } from './work/sent.js';
import { type Showing, showFiles } from './work/show-files.js';

const MAX_SCALE = 3;
/**
 * The share of the window for listing what other runs did during a wait. It comes out of the room that is kept for the
 * reply.
 */
const MEANWHILE_SHARE = 0.03;

/** A turn's question for the model, and what is needed to learn from its answer. */
interface Prepared {
  readonly question: Question;
  /** The messages before their files were added. */
  readonly built: readonly PromptMessage[];
  readonly showing: Showing | undefined;
  readonly deeds: ModelReply['deeds'];
}

export async function llm(env: StageEnv): Promise<LoopEvent> {
  const { context } = env;
  if (isPromptOutdated(context)) return { type: 'prompt.outdated' };
  const models = listTurnModels(env);
  const model = models[context.attempts.model];
  // A resumed run may have other models than the one that its prompt was made for.
  if (!model || buildPromptTarget(env.loop, context, model).protocol !== context.prompt?.protocol) {
    const fault = { kind: 'transient', message: 'The model has changed.', retryAfterMs: 0 } as const;
    return { type: 'llm.failed', fault, models: models.length, reply: noReply };
  }
  const prepared = await prepareQuestion(env, model, models.length);
  return toLlmEvent(await askModel(prepared.question, env.io), prepared, env);
}

async function prepareQuestion(env: StageEnv, model: Model, models: number): Promise<Prepared> {
  const { context, loop, io } = env;
  const { run, iteration, vars, attempts } = context;
  const prompt = context.prompt as Prompt;
  const { protocol } = prompt;
  const offered = listOfferedActions(loop, context);
  const actions = offered.map((action) => action.name);
  // A model that was set up for `text` may be on a server that takes no schema.
  const isText = (model.protocol ?? 'text') === 'text';
  const schema =
    protocol === 'text' && hasLostFormat(context.attempts.faults)
      ? buildChoiceSchema(offered, false).schema
      : prompt.schema;
  const { thread } = env.resources;
  const deedTokens = computeWindow(env) * MEANWHILE_SHARE;
  const {
    messages: whole,
    tailChars,
    deeds,
  } = withMeanwhile(
    {
      messages: assembleMessages(context, findWording(loop), env.screen.conversation),
      tailChars: prompt.sections.tail,
    },
    thread ? maskFields(await thread.readMeanwhile(), env.screen.mask) : [],
    run,
    deedTokens,
  );
  const refused = findRefused(env);
  const built = dropRefusedReasoning(whole, model, refused);
  const hasFiles = built.some(({ files }) => files);
  const showing = hasFiles ? await showFiles(built, tailChars, model, refused, env) : undefined;
  const messages = showing?.messages ?? (built as readonly Message[]);
  if (messages !== prompt.messages)
    io.emit({ type: 'request', ...describeSent(whole, messages), deeds, deedTokens: thread && deedTokens });
  const promptTokens = prompt.tokens + (showing?.tokens ?? 0);
  const purpose = { kind: 'turn', loop: loop.name, iteration, vars, actions } as const;
  const request = {
    messages,
    tools: prompt.tools,
    ...(isText && schema ? { optionalSchema: schema } : { schema }),
    tailChars,
    purpose,
    ...callerOf(env),
    nonce: run.nonce,
    signal: io.signal,
  };
  const expected = describeExpectedReply(env, protocol);
  const question = { model, request, promptTokens, expected, attempts, models, cutAt: context.window.cutAt };
  return { question, built, showing, deeds };
}

function toLlmEvent(answered: Answered, { question, built, showing, deeds }: Prepared, env: StageEnv): LoopEvent {
  const { context } = env;
  const { model, models, promptTokens } = question;
  const { fault, usage, reasoningRefused } = answered;
  const reply = deeds ? { ...answered.reply, deeds } : answered.reply;
  const files = fault?.filesRefused ? showing?.ifRefused() : showing?.unshown;
  const unshown = reasoningRefused ? { ...context.window.unshown, ...files, ...refuseReasoning(built, model) } : files;
  const window = unshown ? { ...context.window, unshown } : context.window;
  if (fault) {
    const copied =
      context.prompt?.protocol === 'text' && hasLostFormat([fault]) && holdsMarker(reply.raw.text, context.run.nonce);
    const learnt: Window = copied ? { ...window, copiesMarkers: true } : window;
    return { type: 'llm.failed', fault, models, reply, window: learnt };
  }
  return { type: 'llm.replied', reply, window: learnWindow(window, promptTokens, usage, model, env) };
}

export function describeExpectedReply({ context: { run, step }, loop }: StageEnv, protocol: Protocol): Expected {
  return {
    actions: loop.actions,
    nonce: run.nonce,
    streamsThoughts: true,
    holdsRemarks: holdsWords(run),
    showsReasoning: run.thread !== undefined && hasFloor(run) && !holdsWords(run),
    plainText: protocol === 'tools',
    // An id has nine letters and digits, which is all that Mistral accepts.
    callId: (index) => `c${step.toString(36).padStart(5, '0')}${index.toString(36).padStart(3, '0')}`,
  };
}

function learnWindow(
  window: Window,
  tokens: number,
  usage: Usage | undefined,
  { name: model }: Model,
  { io }: StageEnv,
): Window {
  if (!usage?.input || usage.estimated || tokens < MIN_COMPARED_TOKENS) return window;
  if (usage.input < MIN_WINDOW_TOKENS && !window.miscounted) {
    const message = `${model} counted ${usage.input} tokens in a prompt of about ${tokens}. No context window is that small, so the count is taken to be wrong, and not a sign that the prompt was cut.`;
    io.emit({ type: 'warning', message });
    return { ...window, miscounted: true };
  }
  const scale = Math.min(MAX_SCALE, Math.max(1, Math.round((usage.input / tokens) * 10) / 10));
  return scale === window.scale ? window : { ...window, scale };
}
