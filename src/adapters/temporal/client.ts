import { is, type Rule, type Rules } from '../../define/checks.js';
import type { AnyLoop } from '../../define/context.js';
import { frozenCopy } from '../../define/json/copy.js';
import { loopSpecOf } from '../../define/loop.js';
import { type RunOptions, runRules } from '../../run/options.js';
import { MismatchError } from '../../run/resume/compatible.js';
import { newRunId, runStartOf } from '../../states/work/run-start.js';
import { HEARTBEAT_MS } from './activities.js';
import type { TemporalClient } from './connection.js';
import { type Start, WORKFLOW } from './protocol.js';
import { checkOptions, checkSize } from './refusals.js';
import { type TemporalRun, WorkflowRun } from './run.js';

const MIN_HEARTBEAT_TIMEOUT_MS = 3 * HEARTBEAT_MS;

export interface TemporalRuntimeOptions {
  readonly client: TemporalClient;
  readonly taskQueue: string;
  /** How long a silent worker is taken to live; 30,000 unless set. */
  readonly heartbeatTimeoutMs?: number;
  /** A run continues as new when the server suggests it, or past this many history events; 10,000 unless set. */
  readonly historyLength?: number;
}

export type TemporalRunOptions<Vars = object, Options = object> = Pick<
  RunOptions<Vars, unknown, Options>,
  'id' | 'vars' | 'options' | 'memoryScope' | 'meta'
>;

export interface TemporalRuntime {
  /** Resolves once Temporal has the run. Its `id` is the workflow's, and one that is taken is refused. */
  start<Vars, Options, Output>(
    loop: AnyLoop<Vars, unknown, Options, Output>,
    input?: string,
    options?: TemporalRunOptions<NoInfer<Vars>, NoInfer<Options>>,
  ): Promise<TemporalRun<Vars, Output>>;
  /** A run that any client has started, ended or not. */
  get<Vars, Output>(loop: AnyLoop<Vars, unknown, unknown, Output>, id: string): Promise<TemporalRun<Vars, Output>>;
}

const timeout: Rule = [
  (value) => is.duration[0](value) && (value as number) >= MIN_HEARTBEAT_TIMEOUT_MS,
  `milliseconds, ${MIN_HEARTBEAT_TIMEOUT_MS} or more`,
];
const rules: Rules<TemporalRuntimeOptions> = {
  client: is.object,
  taskQueue: is.text,
  heartbeatTimeoutMs: timeout,
  historyLength: is.count,
};
const { id, vars, options, memoryScope, meta } = runRules;
const startRules: Rules<TemporalRunOptions> = { id, vars, options, memoryScope, meta };

export function createTemporalRuntime(runtimeOptions: TemporalRuntimeOptions): TemporalRuntime {
  checkOptions('createTemporalRuntime', runtimeOptions, rules, ['client', 'taskQueue']);
  const { client, taskQueue, heartbeatTimeoutMs = 30_000, historyLength = 10_000 } = runtimeOptions;

  // A run's own types come from the interface.
  const untyped = {
    async start(loop: AnyLoop, input = '', runOptions: TemporalRunOptions = {}): Promise<TemporalRun> {
      checkOptions('A run on Temporal', runOptions, startRules);
      const { id = newRunId(), meta, ...rest } = runOptions;
      const start = runStartOf(loopSpecOf(loop), { ...rest, id, input, meta: meta && frozenCopy(meta, 'meta') });
      checkSize('The input, vars and options', start);
      await client.workflow.start(WORKFLOW, {
        workflowId: id,
        taskQueue,
        args: [{ limits: { heartbeatTimeoutMs, historyLength }, start } satisfies Start],
        memo: { loop: loop.name },
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
      });
      return new WorkflowRun(client, id, loopSpecOf(loop));
    },
    async get(loop: AnyLoop, id: string): Promise<TemporalRun> {
      const { memo } = await client.workflow.getHandle(id).describe();
      if (memo?.loop !== loop.name)
        throw new MismatchError(`The workflow "${id}" is no run of the loop "${loop.name}".`);
      return new WorkflowRun(client, id, loopSpecOf(loop));
    },
  };
  return untyped as TemporalRuntime;
}
