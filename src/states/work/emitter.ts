import { unlessAborted } from '../../define/abort.js';
import type { Artifact, Emitter } from '../../define/context.js';
import { THOUGHT_NODE } from '../../define/events.js';
import { toFailure } from '../../define/json/failure.js';
import { openStream, streamWhole, type TextStream } from '../../define/text-stream.js';
import type { StageEnv } from './env.js';

/**
 * Makes `ctx.emit`. A hook needn't await its methods, because the stage does, and a failure becomes a warning instead
 * of an unhandled rejection.
 */
export function createEmitter(
  { context, resources, io, emitting }: StageEnv,
  signal: AbortSignal = io.signal,
): Emitter {
  const { emit } = io;
  const warning = (message: string): void => emit({ type: 'warning', message });

  function tracked<Result>(work: Promise<Result>, failure: string): Promise<Result> {
    const warned = work.catch((thrown) => warning(`${failure}: ${toFailure(thrown).message}`));
    // Each gets a signal of its own, since Node warns of more than ten listeners on one.
    emitting.push(unlessAborted<unknown>(() => warned, AbortSignal.any([signal])).catch(() => {}));
    return work;
  }

  async function pour(chunks: AsyncIterable<string>, stream: TextStream): Promise<string> {
    try {
      for await (const chunk of chunks) {
        if (signal.aborted) break;
        stream.write(chunk);
      }
    } finally {
      stream.end();
    }
    return stream.streamId;
  }

  async function save({ name, content, contentType }: Artifact): Promise<string | undefined> {
    let path: string | undefined;
    try {
      if (resources.artifacts) path = await resources.artifacts({ name, content, contentType, runId: context.run.id });
      return path;
    } finally {
      // The event holds the content, so it isn't lost when saving fails.
      emit({ type: 'artifact', name, content, contentType, path });
    }
  }

  return {
    thought: (text) => void streamWhole(emit, { nodeId: THOUGHT_NODE, contentType: 'text/markdown' }, text),
    status: (text) => emit({ type: 'status', text }),
    warning,
    reference: ({ title, content = '', url, streamId }) => emit({ type: 'reference', title, content, url, streamId }),
    stream: (nodeId, text, { contentType } = {}) =>
      typeof text === 'string'
        ? Promise.resolve(streamWhole(emit, { nodeId, contentType }, text).streamId)
        : tracked(pour(text, openStream(emit, { nodeId, contentType })), `The stream to "${nodeId}" broke off`),
    artifact: (artifact) => tracked(save(artifact), `The artifact "${artifact.name}" could not be saved`),
  };
}
