export type { Placed } from '../../run/shared/cursor.js';
export type { RunListener } from '../../run/shared/follower.js';
export type { Control } from '../../run/shared/peers.js';
export type { Reopening, SharedRuns } from '../../run/shared/shared-runs.js';
export { createHandler, type Handler } from '../../serve/handler/create-handler.js';
export type { ApprovalWait, HandlerOptions, ServingRuntime, User } from '../../serve/handler/options.js';
export type { ServedThread, ServedWait } from '../../serve/protocol.js';
