export type { Perception, ReflectionLevel } from '../machines/guards/state.js';
export type { TimelineEntry } from '../machines/history.js';
export type { Json, JsonObject } from '../machines/json.js';
export { loopChart } from '../machines/loop/chart.js';
export type { Exchange, LoopContext, Wait } from '../machines/loop/context.js';
export type { Phase } from '../machines/loop/events.js';
export type { Failure, Outcome, Reason, RunResult, Status, Usage } from '../machines/outcome.js';
export {
  type Action,
  type ActionConfig,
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
export {
  type ChildRequest,
  type ContinueOp,
  type ExitOp,
  type FailOp,
  type Op,
  op,
  type SpawnOp,
  type WaitOp,
} from './define/op.js';
export { type LoopSetup, setupLoop } from './define/setup-loop.js';
export { ANSWER_NODE, type RunEvent, type RunEventOf, THOUGHT_NODE } from './events/run-event.js';
export type { Memory } from './memory/memory.js';
export { simpleMemory } from './memory/simple-memory.js';
export type {
  Message,
  Model,
  ModelDelta,
  ModelEnd,
  ModelRequest,
  Protocol,
  Purpose,
  ToolCall,
  ToolSpec,
} from './model/model.js';
export { ModelError, type ModelErrorKind } from './model/model-error.js';
export { clip } from './prompt/text.js';
export { type ReplayOptions, replay } from './replay/replay.js';
export type { Difference, NotRerun, ReplayReport } from './replay/report.js';
export { type LoopLogic, type LoopLogicEmitted, type LoopLogicEvent, loopLogic } from './runtime/loop-logic.js';
export type { LiveOptions, RunOptions, RuntimeOptions, WatchedRun } from './runtime/options.js';
export type { Run } from './runtime/run.js';
export { createRuntime, type ForkOptions, type Runtime } from './runtime/runtime.js';
export type { JsonSchema, Schema } from './schema/schema.js';
export { createTextIndex, type TextIndex } from './search/text-index.js';
export type { WaitResponse } from './session/perform.js';
export type { Waiting } from './session/session.js';
export { type OpenWait, RespondError } from './session/waits.js';
export type { Checkpoint, Watcher } from './session/watcher.js';
export { type ConnectOptions, connectRun, type RemoteRun } from './sse/connect-run.js';
export type { Expose } from './sse/exposure.js';
export type { Command, RemoteEvent, Reply } from './sse/protocol.js';
export { RemoteError } from './sse/receive.js';
export { type HandleOptions, type ServedRun, type ServeOptions, serveRun } from './sse/serve-run.js';
export type { RunView, ViewedResult, ViewedStream } from './sse/view.js';
export { exportRun, parseRun } from './store/export.js';
export { MismatchError } from './store/fit.js';
export { memoryStore } from './store/memory-store.js';
export {
  type Lease,
  type RunSummary,
  type Step,
  type Store,
  type StoredRun,
  StoreError,
  type Thread,
} from './store/store.js';
export type { Precompiled } from './template/precompiled.js';
export { render, type Template } from './template/template.js';
export type { ArtifactSink } from './worker/scene.js';
