export type { FlowEvent, FlowState } from '../machines/flow.js';
export type { TimelineEntry } from '../machines/history.js';
export type { Json, JsonObject } from '../machines/json.js';
export type { GuardPoint, LoopContext, ReflectionLevel, Wait } from '../machines/loop/context.js';
export type { Phase } from '../machines/loop/position.js';
export type { Failure, Outcome, Reason, RunResult, Source, Status, Usage } from '../machines/outcome.js';
export type { Exchange, NewEntry, Previous, ThreadEntry } from '../machines/thread.js';
export {
  type Action,
  type ActionConfig,
  type ClientToolConfig,
  defineAction,
  defineTool,
  type Tag,
  type ToolConfig,
} from './define/action.js';
export { askForClarification, requestVerification } from './define/built-in-actions.js';
export { DefinitionError } from './define/checks.js';
export type {
  ActionCtx,
  AnyLoop,
  Artifact,
  Attachment,
  Emitter,
  FinalizeCtx,
  Forge,
  ForgeRequest,
  JoinCtx,
  Localized,
  LoopCtx,
  PostIterationCtx,
  StreamTarget,
  TemplateScope,
  Tier,
} from './define/context.js';
export { ANSWER_NODE, type Perception, type RunEvent, type RunEventOf, THOUGHT_NODE } from './define/events.js';
export { defineGuard, type Guard, type GuardConfig, type GuardCtx, type GuardView } from './define/guard.js';
export {
  defineLoop,
  type FinalizeHook,
  type InitHook,
  isLoop,
  type JoinHook,
  type Loop,
  type LoopConfig,
  localize,
  type PostIterationHook,
} from './define/loop.js';
export type {
  Message,
  Model,
  ModelDelta,
  ModelEnd,
  ModelFile,
  ModelRequest,
  Price,
  Protocol,
  Purpose,
  ToolCall,
  ToolSpec,
} from './define/model.js';
export {
  type ChildRequest,
  type ContinueExtras,
  type ContinueOp,
  type ExitExtras,
  type ExitOp,
  type Extras,
  type FailOp,
  type Op,
  op,
  type SpawnOp,
  type WaitOp,
  type WaitRequest,
} from './define/op.js';
export type { JsonSchema, Schema } from './define/schema/schema.js';
export { MaskedRunError } from './define/secrets/hidden.js';
export { MASK, type MaskOptions, maskSecrets, type SavedSecrets, Secrets } from './define/secrets/secrets.js';
export { type LoopSetup, setupLoop } from './define/setup-loop.js';
export type { Precompiled } from './define/template/precompiled.js';
export { render, type Template } from './define/template/template.js';
export type { FlowEvents, FlowTypes } from './define/typing/flow-types.js';
export { ModelError, type ModelErrorKind } from './model/model-error.js';
export { clip } from './model/prompt/text.js';
export { chartOf, loopChart } from './run/chart-of.js';
export {
  type LoopLogic,
  type LoopLogicEmitted,
  type LoopLogicEvent,
  type LoopLogicInput,
  loopLogic,
} from './run/loop-logic.js';
export type { LiveOptions, RunOptions, RuntimeOptions, WatchedRun } from './run/options.js';
export type { Pruned, PruneOptions } from './run/prune.js';
export { type ReplayOptions, replay } from './run/replay/replay.js';
export type { Difference, NotRerun, ReplayReport } from './run/replay/report.js';
export { MismatchError } from './run/resume/compatible.js';
export type { Run } from './run/run.js';
export { createRuntime, type ForkOptions, type Runtime } from './run/runtime.js';
export type { Waiting } from './run/session/session.js';
export { type OpenWait, RespondError } from './run/session/waits.js';
export type { ListedThread, Threads } from './run/threads.js';
export type { Watcher } from './run/watcher.js';
export { type ConnectOptions, connectRun, type RemoteRun } from './serve/connect-run.js';
export type { Expose } from './serve/exposure.js';
export type { Command, RemoteEvent, Reply } from './serve/protocol.js';
export { RemoteError } from './serve/receive.js';
export { type HandleOptions, type ServedRun, type ServeOptions, serveRun } from './serve/serve-run.js';
export type { RunView, ViewedResult, ViewedStream } from './serve/view.js';
export type { ArtifactSink } from './states/work/env.js';
export type { WaitResponse } from './states/work/perform.js';
export { exportRun, parseRun } from './store/export.js';
export type { Memory } from './store/memory/memory.js';
export { simpleMemory } from './store/memory/simple-memory.js';
export { storeMemory } from './store/memory/store-memory.js';
export { createTextIndex, type TextIndex } from './store/memory/text-index.js';
export { memoryStore } from './store/memory-store.js';
export type { Checkpoint } from './store/steps.js';
export {
  type Additions,
  type EntryFilter,
  type Lease,
  MAX_MESSAGE_BYTES,
  type MemoryTables,
  type NewMemory,
  type Page,
  type RunFilter,
  type RunSummary,
  type Step,
  type Store,
  type StoredRun,
  StoreError,
  type StoreErrorCode,
  type ThreadSummary,
} from './store/store.js';
export type { HistoryMessage } from './store/thread/given.js';
export type { AssistantMessage, Thread, ThreadAction, ThreadMessage, UserMessage } from './store/thread/messages.js';
export type { ActionPart, MessagePart } from './store/thread/parts.js';
export type { MessagePage } from './store/thread/read-page.js';
