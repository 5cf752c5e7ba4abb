import { defineQuery, defineSignal, setHandler, workflowInfo } from '@temporalio/workflow';
import { countPages, PAGE_CHARS, type PageTicket, type Payload, slicePage } from '../payload.js';
import { QUERY, SIGNAL } from '../protocol.js';

/**
 * Holds large values for others to read by query, which adds nothing to the history. It also collects the large results
 * that activities send by signal.
 */
export class LargePayloads {
  readonly #texts = new Map<string, string>();
  readonly #brought = new Map<string, string[]>();
  #tickets = 0;

  constructor() {
    setHandler(defineQuery<string, [string, number]>(QUERY.page), (ticket, index) => {
      const text = this.#texts.get(ticket);
      if (text === undefined) throw new Error('The run no longer needs this work.');
      return slicePage(text, index);
    });
    setHandler(defineSignal<[string, number, string]>(SIGNAL.page), (ticket, index, page) => {
      const pages = this.#brought.get(ticket) ?? [];
      pages[index] = page;
      this.#brought.set(ticket, pages);
    });
  }

  pack<Value>(value: Value, maxInlineChars = PAGE_CHARS): Payload<Value> {
    const text = JSON.stringify(value);
    if (text.length <= maxInlineChars) return { value };
    const ticket = String(this.#tickets++);
    this.#texts.set(ticket, text);
    return { execution: workflowInfo().runId, ticket, pages: countPages(text) };
  }

  discard(payload: Payload<unknown>): void {
    if ('ticket' in payload) this.#texts.delete(payload.ticket);
  }

  /**
   * Returns an activity's result. If it came in pages, they are all here, since its signals precede its result in the
   * history.
   */
  take<Value>(payload: { readonly value: Value } | PageTicket): Value {
    if ('value' in payload) return payload.value;
    const pages = this.#brought.get(payload.ticket) ?? [];
    this.#brought.delete(payload.ticket);
    return JSON.parse(pages.join('')) as Value;
  }
}
