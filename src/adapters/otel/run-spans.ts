import type { Attributes, Context } from '@opentelemetry/api';
import { lastTurn } from '../../../machines/history.js';
import type { Json } from '../../../machines/json.js';
import type { LoopContext } from '../../../machines/loop/context.js';
import type { Phase } from '../../../machines/loop/position.js';
import type { Failure } from '../../../machines/outcome.js';
import type { RunEvent, RunEventOf } from '../../define/events.js';
import { otel } from './api.js';
import { describeInput, describeOutput, describeUsage, serializeData } from './attributes.js';
import { ModelSpans, type Tracing } from './model-spans.js';
import { Slot } from './slot.js';

/** The states in which an action's span stays open. It lasts until its children are joined and its wait is over. */
const IN_ACTION: readonly Phase[] = ['handle', 'delegating', 'join', 'waiting', 'stopping'];
const AFTER_TURNS: readonly Phase[] = ['finalize', 'completed', 'failed', 'cancelled'];
const INTERRUPTIONS: Readonly<Record<string, string>> = {
  cancel: 'cancelled',
  'budget.expired': 'budget',
  'stage.crashed': 'hook_error',
};

type Chosen = { readonly name: string; readonly callId: string; readonly params?: Json };

/** The spans of one run: the run, its turn at work, and that turn's action and model calls. */
export class RunSpans {
  readonly #tracing: Tracing;
  readonly #common: Attributes;
  readonly #run: Slot;
  readonly #models: ModelSpans;
  #turn: Slot | undefined;
  #action: Slot | undefined;
  #iteration = 0;
  #chosen: Chosen | undefined;
  /** The turn's calls, by id. */
  readonly #choices = new Map<string, Chosen>();
  /**
   * The spans of the calls that run side by side. A call's op comes after its handler has ended, so its span stays open
   * for that.
   */
  readonly #calls = new Map<string, { readonly slot: Slot; endedAt?: number }>();
  /** The call whose handler is about to begin. */
  #starting: Slot | undefined;

  constructor(tracing: Tracing, start: RunEventOf<'run.start'>, parent: Slot | Context) {
    this.#tracing = tracing;
    this.#common = {
      'gen_ai.agent.name': start.loop,
      'gen_ai.conversation.id': start.thread,
      'loopchart.run.id': start.runId,
    };
    this.#models = new ModelSpans(tracing, this.#common);
    this.#run = this.#createSlot(`invoke_agent ${start.loop}`, parent, {
      'gen_ai.operation.name': 'invoke_agent',
      'loopchart.run.resumed': start.resumed,
      ...this.#content(() => describeInput([{ role: 'user', content: start.input }])),
    });
    this.#run.open(start.at);
  }

  get innermost(): Slot {
    return this.#models.active ?? this.#action ?? this.#turn ?? this.#run;
  }

  /** Returns the OpenTelemetry context for the stage that begins now, so that the user's own spans nest under it. */
  openWorkContext(at: number): Context {
    const slot = this.#starting ?? this.innermost;
    this.#starting = undefined;
    return slot.open(at);
  }

  event(event: RunEvent): void {
    // Letting go of a run that only waits isn't work, so it opens no new span.
    const letsGo = ('how' in event && event.how === 'cancelled') || ('reason' in event && event.reason === 'detached');
    if (letsGo && !this.#run.span) return;
    this.innermost.open(event.at);
    switch (event.type) {
      case 'action':
        this.#chosen = event;
        this.#choices.set(event.callId, event);
        break;
      case 'call.start':
        this.#starting = this.#createToolSlot(this.innermost, this.#choices.get(event.callId) ?? event);
        this.#starting.open(event.at);
        this.#calls.set(event.callId, { slot: this.#starting });
        break;
      case 'call.end': {
        const call = this.#calls.get(event.callId);
        if (call) call.endedAt = event.at;
        if (event.error) this.#fail(call?.slot, event.error.name, event.error);
        break;
      }
      case 'action.failed':
        this.#fail(this.#action, event.error.name, event.error);
        break;
      case 'op':
        this.#noteOp(event);
        break;
      case 'prompt':
        this.#models.provider = event.provider;
        break;
      case 'model.call': {
        const active = otel.trace.getActiveSpan();
        const caller = [...this.#calls.values()].find(({ slot }) => active && slot.span === active);
        this.#models.noteCall(event, caller?.slot ?? this.innermost);
        break;
      }
      case 'forge':
        this.#models.noteForge(event);
        break;
      case 'retry':
      case 'spin':
      case 'wait':
      case 'wait.end':
        this.innermost.span?.addEvent(`loopchart.${event.type}`, { 'loopchart.kind': event.kind }, new Date(event.at));
        break;
      case 'result':
        this.#end(event);
    }
  }

  enter({ state, cause, iteration, at }: RunEventOf<'state'>, context?: LoopContext): void {
    const interruption = INTERRUPTIONS[cause];
    this.#models.close(at, interruption ?? cause, context);
    if (interruption) this.#action?.fail(interruption);
    if (state === 'llm') this.#choices.clear();
    if (interruption || iteration !== this.#iteration || AFTER_TURNS.includes(state))
      this.#closeCalls(at, interruption);
    if (!IN_ACTION.includes(state)) {
      this.#action?.close(at);
      this.#action = undefined;
    }
    if (iteration !== this.#iteration || AFTER_TURNS.includes(state)) {
      this.#turn?.close(at);
      this.#turn = undefined;
    }
    this.#iteration = iteration;
    if (iteration > 0 && state !== 'start' && !AFTER_TURNS.includes(state))
      this.#turn ??= this.#createSlot('turn', this.#run, { 'loopchart.iteration': iteration });
    if (this.#turn && IN_ACTION.includes(state)) this.#action ??= this.#createActionSlot(this.#turn, context);
    this.innermost.open(at);
    if (state === 'llm') this.#models.beginTurn(this.innermost, at, context);
  }

  /** Ends every span that is open. If the run goes on, it gets new ones. */
  close(at: number, status: string): void {
    this.#run.span?.setAttribute('loopchart.run.status', status);
    this.#models.close(at, status);
    this.#closeCalls(at, status);
    for (const slot of [this.#action, this.#turn, this.#run]) slot?.close(at);
  }

  #end({ at, status, reason, error, answer, iterations, usage }: RunEventOf<'result'>): void {
    this.#run.span?.setAttributes({
      'loopchart.run.reason': reason,
      'loopchart.run.iterations': iterations,
      ...describeUsage(usage),
      ...(answer !== undefined && this.#content(() => describeOutput({ text: answer }))),
    });
    if (status === 'failed' && reason !== 'detached') this.#fail(this.#run, reason, error);
    this.close(at, reason === 'detached' ? reason : status);
  }

  #createActionSlot(turn: Slot, context: LoopContext | undefined): Slot | undefined {
    // A resumed run chose its action in another process.
    const call = context && lastTurn(context.history).calls[context.call];
    const chosen = this.#chosen ?? (call && { name: call.action, callId: call.id, params: call.args });
    return chosen && this.#createToolSlot(turn, chosen);
  }

  #createToolSlot(turn: Slot, { name, callId, params }: Chosen): Slot {
    return this.#createSlot(`execute_tool ${name}`, turn, {
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': name,
      'gen_ai.tool.call.id': callId,
      'gen_ai.tool.type': 'function',
      ...this.#content(() => ({ 'gen_ai.tool.call.arguments': serializeData(params) })),
    });
  }

  #noteOp({ op, error, feedback, callId = '' }: RunEventOf<'op'>): void {
    const call = this.#calls.get(callId);
    const slot = call?.slot ?? this.#action;
    if (error) this.#fail(slot, error.name, error);
    slot?.span?.setAttributes({
      'loopchart.op': op,
      ...this.#content(() => ({ 'gen_ai.tool.call.result': serializeData(feedback) })),
    });
    if (call && (op === 'op.Spawn' || op === 'op.Wait')) {
      this.#action = call.slot;
      this.#calls.delete(callId);
    }
  }

  /** Ends the spans of the parallel calls. A call that hadn't ended fails with `cause`. */
  #closeCalls(at: number, cause: string | undefined): void {
    for (const { slot, endedAt } of this.#calls.values()) {
      if (endedAt === undefined && cause) slot.fail(cause);
      slot.close(endedAt ?? at);
    }
    this.#calls.clear();
  }

  #createSlot(name: string, parent: Slot | Context, attributes: Attributes): Slot {
    return new Slot({ tracer: this.#tracing.tracer, name, parent, attributes: { ...this.#common, ...attributes } });
  }

  /** An error's message may quote a prompt or params, so it is content too. */
  #fail(slot: Slot | undefined, type: string, error: Failure | undefined): void {
    slot?.fail(type, this.#tracing.captureContent ? error?.message : undefined);
  }

  #content(attributes: () => Attributes): Attributes {
    return this.#tracing.captureContent ? attributes() : {};
  }
}
