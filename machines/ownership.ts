// Who has a stored run, as one handle on it sees that:
//
//   here       This process owns the run, and works on it.
//   parked     The run only waits. Its session is still in memory, but any process may take the run.
//   elsewhere  Only the store has the run, or another process does. The handle follows the store.
//   ended      The run has ended, or the handle has let go of it for good.
import { assign, fromCallback, setup } from 'xstate';

/** What the chart needs from a run's handle. A method that starts something returns the function that stops it. */
export interface Holder {
  /** Lets commands from other processes reach the run. */
  takeCommands(): () => void;
  /** Learns from the store when another process has moved the run. */
  watchStore(): () => void;
  dropSession(): void;
  /** Tells the runtime whether this run counts among the waiting runs that it keeps in memory. */
  setIdle(isIdle: boolean): void;
  /** Whether a listener, a job or a deadline depends on hearing of the run. */
  readonly isNeeded: boolean;
}

export type OwnershipEvent =
  /** This process has claimed the run, with a new session or with the parked one. */
  | { readonly type: 'claimed' }
  | { readonly type: 'parked' }
  /** The session is to be dropped, because another process has moved the run or too many runs wait here. */
  | { readonly type: 'left' }
  /** The runtime has too many waiting runs, and wants to stop following this one. */
  | { readonly type: 'evicted' }
  /** Somebody has read the handle, so it has to follow the store again. */
  | { readonly type: 'asked' }
  | { readonly type: 'ended' }
  /** These leave the state as it is, and wake whoever waits for the run to settle. */
  | { readonly type: 'command.sent' | 'command.settled' | 'caughtUp' };

type Context = { readonly holder: Holder; readonly commands: number };

const holder = ({ context }: { context: Context }): Holder => context.holder;

export const ownershipChart = /* @__PURE__ */ (() =>
  setup({
    types: {} as { context: Context; events: OwnershipEvent; input: Holder },
    actors: {
      takeCommands: fromCallback<OwnershipEvent, Holder>(({ input }) => input.takeCommands()),
      watchStore: fromCallback<OwnershipEvent, Holder>(({ input }) => input.watchStore()),
    },
    guards: { isUnneeded: ({ context }) => !context.holder.isNeeded },
    actions: {
      dropSession: ({ context }) => context.holder.dropSession(),
      setIdle: ({ context }) => context.holder.setIdle(true),
      setBusy: ({ context }) => context.holder.setIdle(false),
    },
  }).createMachine({
    id: 'ownership',
    context: ({ input }) => ({ holder: input, commands: 0 }),
    initial: 'elsewhere',
    on: {
      claimed: '.here',
      ended: '.ended',
      'command.sent': { actions: assign({ commands: ({ context }) => context.commands + 1 }) },
      'command.settled': { actions: assign({ commands: ({ context }) => context.commands - 1 }) },
    },
    states: {
      here: {
        entry: 'setBusy',
        invoke: { src: 'takeCommands', input: holder },
        on: { claimed: {}, parked: 'parked' },
      },
      parked: {
        entry: 'setIdle',
        invoke: { src: 'watchStore', input: holder },
        on: { left: { target: 'elsewhere.followed', actions: 'dropSession' } },
      },
      elsewhere: {
        initial: 'forgotten',
        states: {
          followed: {
            invoke: { src: 'watchStore', input: holder },
            on: { evicted: { guard: 'isUnneeded', target: 'forgotten' } },
          },
          forgotten: { on: { asked: { target: 'followed', actions: 'setIdle' } } },
        },
      },
      ended: { entry: 'setBusy', on: { claimed: {}, ended: {} } },
    },
  }))();
