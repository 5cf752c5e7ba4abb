// The chart of a forge call, which is one structured model call. It retries by the same policy as a turn.
import { assign, fromPromise, setup } from 'xstate';
import { type AttemptLimits, type Attempts, addFault, type Fault, mayRetry, noAttempts } from './attempts.js';

type ForgeContext = { readonly attempts: Attempts; readonly models: number; readonly limits: AttemptLimits };

export const forgeChart = setup({
  types: {} as { context: ForgeContext; input: Omit<ForgeContext, 'attempts'> },
  actors: {
    /** Resolves to the fault, or to `null` for a good reply. */
    llm: fromPromise<Fault | null, Attempts>(async () => null),
    retry: fromPromise<void, Attempts>(async () => {}),
  },
  guards: {
    hasFault: (_, fault: Fault | null) => fault !== null,
    mayRetry: ({ context }) => mayRetry(context.attempts, context.limits.maxAttempts, context.limits.outageMs),
  },
}).createMachine({
  id: 'forge',
  context: ({ input }) => ({ ...input, attempts: noAttempts }),
  initial: 'llm',
  states: {
    llm: {
      invoke: {
        src: 'llm',
        input: ({ context }) => context.attempts,
        onDone: [
          {
            guard: { type: 'hasFault', params: ({ event }) => event.output },
            target: 'faulted',
            actions: assign({
              attempts: ({ context, event }) => addFault(context.attempts, event.output as Fault, context.models),
            }),
          },
          { target: 'completed' },
        ],
      },
    },
    faulted: { always: [{ guard: 'mayRetry', target: 'retry' }, { target: 'failed' }] },
    retry: { invoke: { src: 'retry', input: ({ context }) => context.attempts, onDone: 'llm' } },
    completed: { type: 'final' },
    failed: { type: 'final' },
  },
});
