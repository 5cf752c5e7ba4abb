import type { Attributes, Tracer } from '@opentelemetry/api';
import type { LoopContext } from '../../../machines/loop/context.js';
import type { RunEventOf } from '../../define/events.js';
import { otel } from './api.js';
import { describeCall, describeInput, describeOutput } from './attributes.js';
import { Slot } from './slot.js';

export interface Tracing {
  readonly tracer: Tracer;
  readonly captureContent: boolean;
  /** Returns the provider's name for a model's spans. `own` is the provider that the model itself names. */
  readonly providerOf: (model: string, own: string | undefined) => string;
}

type Call = { readonly slot: Slot; ended?: RunEventOf<'model.call'> };

/**
 * The spans of one run's requests to models. A reply's text arrives after its `model.call` event, so a span stays open
 * until then.
 */
export class ModelSpans {
  readonly #tracing: Tracing;
  readonly #attributes: Attributes;
  #turn: Call | undefined;
  #forges: Call[] = [];
  /** The provider of the model that the latest prompt was made for. */
  provider: string | undefined;

  constructor(tracing: Tracing, attributes: Attributes) {
    this.#tracing = tracing;
    this.#attributes = attributes;
  }

  get active(): Slot | undefined {
    return this.#turn?.slot;
  }

  /** Starts the span of a turn's request before it is sent, so that a request that is cancelled has a span too. */
  beginTurn(parent: Slot, at: number, context: LoopContext | undefined): void {
    this.#turn = this.#begin(parent, at, context?.prompt?.model);
    if (this.#tracing.captureContent && context?.prompt)
      this.#turn.slot.span?.setAttributes(describeInput(context.prompt.messages));
  }

  noteCall(event: RunEventOf<'model.call'>, parent: Slot): void {
    const call = (!event.forge && this.#turn) || this.#begin(parent, event.at - event.ms, event.model);
    if (call !== this.#turn) this.#forges.push(call);
    call.ended = event;
    const { captureContent, providerOf } = this.#tracing;
    call.slot.span
      ?.updateName(`chat ${event.model}`)
      .setAttributes({ ...describeCall(event), 'gen_ai.provider.name': providerOf(event.model, event.provider) });
    if (event.error) call.slot.fail(event.error.name, captureContent ? event.error.message : undefined);
  }

  noteForge({ name, messages, reply }: RunEventOf<'forge'>): void {
    const index = this.#forges.findIndex(({ ended }) => ended?.forge === name);
    const [{ slot, ended } = {}] = index < 0 ? [] : this.#forges.splice(index, 1);
    if (!slot || !ended) return;
    if (this.#tracing.captureContent) {
      slot.span?.setAttributes(describeInput(messages));
      if (ended.finish) slot.span?.setAttributes(describeOutput({ text: reply, finish: ended.finish }));
    }
    slot.close(ended.at);
  }

  /** Ends the spans of the stage that has just finished. A turn's request that hadn't ended fails with `cause`. */
  close(at: number, cause: string, context?: LoopContext): void {
    const turn = this.#turn;
    if (turn && !turn.ended) turn.slot.fail(cause);
    if (this.#tracing.captureContent && turn?.ended?.finish && context?.reply)
      turn.slot.span?.setAttributes(describeOutput(context.reply.raw));
    for (const call of [turn, ...this.#forges]) call?.slot.close(call.ended?.at ?? at);
    this.#turn = undefined;
    this.#forges = [];
  }

  #begin(parent: Slot, at: number, model: string | undefined): Call {
    const { tracer, providerOf } = this.#tracing;
    const attributes = {
      ...this.#attributes,
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': model && providerOf(model, this.provider),
      'gen_ai.request.model': model,
      'gen_ai.request.stream': true,
    };
    const slot = new Slot({
      tracer,
      name: model ? `chat ${model}` : 'chat',
      kind: otel.SpanKind.CLIENT,
      attributes,
      parent,
    });
    slot.open(at);
    return { slot };
  }
}
