import { feedbackOf, lastTurn } from '../../machines/history.js';
import { type LoopContext, stepIdOf } from '../../machines/loop/context.js';
import type { RunResult } from '../../machines/outcome.js';
import type { Emitter, Forge, LoopCtx, TemplateScope } from '../define/context.js';
import { THOUGHT_NODE } from '../events/run-event.js';
import { openStream, streamWhole } from '../events/text-stream.js';
import { forge } from '../forge/forge.js';
import { own } from '../json/own.js';
import type { Scene } from './scene.js';

export function hookContext(scene: Scene, signal: AbortSignal = scene.io.signal): LoopCtx {
  const { context, workshop } = scene;
  const { run, background } = context;
  return {
    input: run.input,
    vars: own(context.vars, 'vars'),
    options: own(context.options, 'options'),
    deps: workshop.deps,
    attachments: workshop.attachments,
    iteration: context.iteration,
    maxIterations: run.settings.maxIterations,
    timeline: Object.freeze(context.timeline),
    last: lastAction(context),
    previous: background.previous && own<RunResult>(background.previous, 'previous'),
    conversation: background.conversation ?? [],
    perception: context.guards.perception.latest ?? undefined,
    offline: workshop.tiers.main.length === 0,
    signal,
    runId: run.id,
    stepId: stepIdOf(context),
    emit: emitterOf(scene),
    forge: forgeOf(scene, signal),
  };
}

export function templateScope({ context, workshop }: Scene): TemplateScope {
  return {
    input: context.run.input,
    vars: own(context.vars, 'vars'),
    options: own(context.options, 'options'),
    iteration: context.iteration,
    maxIterations: context.run.settings.maxIterations,
    feedback: feedbackOf(lastTurn(context.history)).at(-1) ?? '',
    timeline: Object.freeze(context.timeline),
    attachments: workshop.attachments.map((attachment) => attachment.name),
  };
}

export function forgeOf({ context, workshop, io }: Scene, signal: AbortSignal = io.signal): Forge {
  const { run, timeline, background } = context;
  return (request) =>
    forge(request, {
      emit: io.emit,
      spend: io.spend,
      isOverBudget: io.isOverBudget,
      tiers: workshop.tiers,
      nonce: run.nonce,
      maxAttempts: run.settings.maxAttempts,
      timeline,
      memories: background.memories ?? [],
      signal,
    });
}

export function emitterOf({ context, workshop, io: { emit } }: Scene): Emitter {
  return {
    thought: (text) => void streamWhole(emit, { nodeId: THOUGHT_NODE, contentType: 'text/markdown' }, text),
    status: (text) => emit({ type: 'status', text }),
    reference: ({ title, content, streamId }) => emit({ type: 'reference', title, content, streamId }),
    async stream(nodeId, text, { contentType } = {}) {
      if (typeof text === 'string') return streamWhole(emit, { nodeId, contentType }, text).streamId;
      const stream = openStream(emit, { nodeId, contentType });
      try {
        for await (const chunk of text) stream.write(chunk);
      } finally {
        stream.end();
      }
      return stream.streamId;
    },
    async artifact({ name, content, contentType }) {
      let path: string | undefined;
      try {
        if (workshop.artifacts) path = await workshop.artifacts({ name, content, contentType, runId: context.run.id });
        return path;
      } finally {
        // The event holds the content, so it isn't lost when saving fails.
        emit({ type: 'artifact', name, content, contentType, path });
      }
    },
  };
}

/** The call before the one at work; or, with `offset` 1, the one at work. */
export function lastAction({ history, call, iteration }: LoopContext, offset = 0): LoopCtx['last'] {
  const current = lastTurn(history);
  const done = current.iteration === iteration ? Math.min(call + offset, current.calls.length) : current.calls.length;
  const turn = done > 0 ? current : history.at(-2);
  const index = done > 0 ? done - 1 : (turn?.calls.length ?? 0) - 1;
  const last = turn?.calls[index];
  if (!turn || !last) return undefined;
  const denied = turn.notes.some((note) => note.kind === 'feedback' && note.call === index && note.denied);
  return { name: last.action, params: last.args, feedback: feedbackOf(turn, index).at(-1), ...(denied && { denied }) };
}
