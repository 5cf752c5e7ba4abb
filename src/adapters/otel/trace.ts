import type { Context, TracerProvider } from '@opentelemetry/api';
import type { Observable, Subscription } from 'rxjs';
import type { LoopContext } from '../../../machines/loop/context.js';
import { checkConfig, either, is, type Rules } from '../../define/checks.js';
import type { RunEvent, RunEventOf } from '../../define/events.js';
import type { Watcher } from '../../run/watcher.js';
import { otel } from './api.js';
import type { Tracing } from './model-spans.js';
import { RunSpans } from './run-spans.js';

/** Options for `traceRuns` and `traceEvents`. */
export interface TraceOptions {
  /** The OpenTelemetry provider that creates the spans. Defaults to the global one. */
  readonly tracerProvider?: TracerProvider;
  /**
   * Whether spans also record inputs, prompts, replies, params, results and errors' messages. Recognisable secrets are
   * masked. Cap the size with `OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT`. Defaults to false.
   */
  readonly captureContent?: boolean;
  /**
   * The value of `gen_ai.provider.name`, or a function that returns it for a model's name. Defaults to the model's own
   * `provider`, or else to `openai`.
   */
  readonly provider?: string | ((model: string) => string);
}

const rules: Rules<TraceOptions> = {
  tracerProvider: is.object,
  captureContent: is.flag,
  provider: either(is.text, is.function),
};

/**
 * Creates a watcher that traces each run with OpenTelemetry, in spans that follow the GenAI conventions. It needs the
 * package `@opentelemetry/api`, and an SDK that your app has set up. Those conventions are still in development.
 *
 * A run is an `invoke_agent` span, with a `turn` span for each turn. A turn has a `chat` span for each attempt and an
 * `execute_tool` span for each call. A handler's own spans, and a child's `invoke_agent`, nest under `execute_tool`.
 *
 * A run's span is a child of the span that was active at `runtime.run`. A wait may outlast the process, so every span
 * ends when a run can only wait. An answer starts new spans, and `loopchart.run.id` ties them together. To add up
 * tokens, count the `chat` spans alone.
 *
 * @example
 * ```ts
 * import { createRuntime, type Model } from 'loopchart';
 * import { traceRuns } from 'loopchart/otel';
 *
 * declare const model: Model;
 *
 * export const runtime = createRuntime({ model, watch: [traceRuns()] });
 * ```
 */
export function traceRuns(options: TraceOptions = {}): () => Watcher {
  const tracing = resolveTracing('traceRuns', options);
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
      around: (runId, work) => otel.context.with(tree.openContext(runId), work),
      parked: () => tree.close('waiting'),
      end: () => tree.close('detached'),
    };
  };
}

/**
 * Traces one run from its events alone, for a run that has no watchers, such as one on Temporal. The spans are those of
 * `traceRuns`, but they have no turn's prompt or reply, and your own spans don't nest under them. Unsubscribing ends
 * every open span.
 */
export function traceEvents(events$: Observable<RunEvent>, options: TraceOptions = {}): Subscription {
  const tree = new TreeSpans(resolveTracing('traceEvents', options));
  const close = (): void => tree.close('detached');
  const subscription = events$.subscribe({ next: (event) => tree.event(event), error: close });
  subscription.add(close);
  return subscription;
}

function resolveTracing(owner: string, options: TraceOptions): Tracing {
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

  openContext(runId: string): Context {
    return this.#runs.get(runId)?.openWorkContext(Date.now()) ?? this.#caller;
  }

  close(status: string): void {
    const at = Date.now();
    for (const run of [...this.#runs.values()].reverse()) run.close(at, status);
  }
}
