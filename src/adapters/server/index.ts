export type { Command as RunCommand } from '../../run/command.js';
export type { Placed } from '../../run/shared/cursor.js';
export type { RunListener } from '../../run/shared/relay.js';
export type { Reopening, SharedRuns } from '../../run/shared/shared-runs.js';
export { createHandler, type Handler } from '../../serve/handler/create-handler.js';
export type {
  ApprovalWait,
  ChosenRunOptions,
  HandlerOptions,
  Limits,
  ServingRuntime,
  User,
} from '../../serve/handler/options.js';
export { storedThreadId } from '../../serve/handler/user-runs.js';
export type { ServedThread, ServedWait, ThreadUpdate } from '../../serve/protocol.js';
