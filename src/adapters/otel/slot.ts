import type { Attributes, Context, Span, SpanKind, Tracer } from '@opentelemetry/api';
import { otel } from './api.js';
import { maskValue } from './attributes.js';

export interface SlotOptions {
  readonly tracer: Tracer;
  readonly name: string;
  readonly kind?: SpanKind;
  readonly attributes: Attributes;
  readonly parent: Slot | Context;
}

/** Holds the span of one piece of work. A wait ends the span, and the work then gets a new one that links to it. */
export class Slot {
  readonly #options: SlotOptions;
  #open: { readonly span: Span; readonly context: Context } | undefined;
  #earlier: Span | undefined;

  constructor(options: SlotOptions) {
    this.#options = options;
  }

  get span(): Span | undefined {
    return this.#open?.span;
  }

  /** Starts the span, and those above it, unless they are open. Gives the context in which it is the active one. */
  open(at: number): Context {
    if (this.#open) return this.#open.context;
    const { tracer, name, kind, attributes, parent } = this.#options;
    const above = parent instanceof Slot ? parent.open(at) : parent;
    const links = this.#earlier && [{ context: this.#earlier.spanContext() }];
    const span = tracer.startSpan(name, { kind, attributes, links, startTime: new Date(at) }, above);
    this.#open = { span, context: otel.trace.setSpan(above, span) };
    return this.#open.context;
  }

  fail(type: string, message?: string): void {
    this.span
      ?.setAttribute('error.type', type)
      .setStatus({ code: otel.SpanStatusCode.ERROR, message: message && maskValue(message) });
  }

  close(at: number): void {
    this.span?.end(new Date(at));
    this.#earlier = this.span ?? this.#earlier;
    this.#open = undefined;
  }
}
