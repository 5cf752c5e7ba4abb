import type { Context, TracerProvider } from '@opentelemetry/api';
import type { Observable, Subscription } from 'rxjs';
import type { LoopContext } from '../../../machines/loop/context.js';
import { checkConfig, either, is, type Rules } from '../../define/checks.js';
import type { RunEvent, RunEventOf } from '../../define/events.js';
import type { Watcher } from '../../run/watcher.js';
import { otel } from './api.js';
import type { Tracing } from './model-spans.js';
import { RunSpans } from './run-spans.js';

export interface TraceOptions {
  /** The global one unless set. */
  readonly tracerProvider?: TracerProvider;
  /**
   * Records inputs, prompts, replies, params, results and errors' messages, with clear secrets masked. Off unless set.
   */
  readonly captureContent?: boolean;
  /** `gen_ai.provider.name`, or a function from a model's name to it. Unless set, the model's `provider`, else `openai`. */
  readonly provider?: string | ((model: string) => string);
}

const rules: Rules<TraceOptions> = {
  tracerProvider: is.object,
  captureContent: is.flag,
  provider: either(is.text, is.function),
};

/** An entry for the `watch` of `createRuntime`. A run's span is a child of the one that was active at `runtime.run`. */
export function traceRuns(options: TraceOptions = {}): () => Watcher {
  const tracing = tracingOf('traceRuns', options);
  return () => {
    const tree = new TreeSpans(tracing);
    // A state's checkpoint follows its event at once, and has the prompt and the reply.
    let entered: RunEventOf<'state'> | undefined;
    return {
      event(event) {
        if (event.type === 'state') entered = event;
        else tree.event(event);
      },
      checkpoint({ context }) {
        if (entered) tree.event(entered, context);
        entered = undefined;
      },
      around: (runId, work) => otel.context.with(tree.contextOf(runId), work),
      parked: () => tree.close('waiting'),
      end: () => tree.close('detached'),
    };
  };
}

/** Traces one run from its events alone, such as a run on Temporal. It ends every span when it is unsubscribed. */
export function traceEvents(events$: Observable<RunEvent>, options: TraceOptions = {}): Subscription {
  const tree = new TreeSpans(tracingOf('traceEvents', options));
  const close = (): void => tree.close('detached');
  const subscription = events$.subscribe({ next: (event) => tree.event(event), error: close });
  subscription.add(close);
  return subscription;
}

function tracingOf(owner: string, options: TraceOptions): Tracing {
  checkConfig(owner, options, rules);
  const { tracerProvider = otel.trace, captureContent = false, provider } = options;
  return {
    tracer: tracerProvider.getTracer('loopchart'),
    captureContent,
    providerOf: (model, own) => (typeof provider === 'function' ? provider(model) : (provider ?? own ?? 'openai')),
  };
}

/** The spans of a root run and its descendants. */
class TreeSpans {
  readonly #tracing: Tracing;
  readonly #caller = otel.context.active();
  readonly #runs = new Map<string, RunSpans>();

  constructor(tracing: Tracing) {
    this.#tracing = tracing;
  }

  event(event: RunEvent, context?: LoopContext): void {
    if (event.type === 'run.start') {
      const parent = this.#runs.get(event.parentId ?? '')?.innermost ?? this.#caller;
      this.#runs.set(event.runId, new RunSpans(this.#tracing, event, parent));
    } else if (event.type === 'run.end') {
      this.#runs.delete(event.runId);
    } else if (event.type === 'state') {
      this.#runs.get(event.runId)?.enter(event, context);
    } else {
      this.#runs.get(event.runId)?.event(event);
    }
  }

  contextOf(runId: string): Context {
    return this.#runs.get(runId)?.contextOfWork(Date.now()) ?? this.#caller;
  }

  close(status: string): void {
    const at = Date.now();
    for (const run of [...this.#runs.values()].reverse()) run.close(at, status);
  }
}
