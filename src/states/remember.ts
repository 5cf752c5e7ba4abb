import type { LoopEvent } from '../../machines/loop/events.js';
import type { Outcome } from '../../machines/outcome.js';
import { clip } from '../model/prompt/text.js';
import type { StageEnv } from './work/env.js';
import { attempt } from './work/final-deadline.js';

const MAX_REMEMBERED_CHARS = 2_000;

export async function remember(env: StageEnv): Promise<LoopEvent> {
  const { context, screen, resources, io } = env;
  const { id, input, memoryScope: scope = '' } = context.run;
  const { answer } = context.outcome as Outcome;
  const outcome = await attempt(
    context.outcome as Outcome,
    env,
    () => {
      const text = `User: ${clip(screen.redact(input), MAX_REMEMBERED_CHARS)}${answer ? `\nAnswer: ${clip(screen.mask(answer), MAX_REMEMBERED_CHARS)}` : ''}`;
      return resources.memory?.remember({ scope, id, text, signal: io.signal });
    },
    'remember',
  );
  return { type: 'remember.done', outcome };
}
