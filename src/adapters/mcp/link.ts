import type { CallToolResult, Client, Tool } from '@modelcontextprotocol/client';
import { onAbort } from '../../define/abort.js';
import { MAX_TIMER_MS } from '../../define/checks.js';
import type { ActionCtx } from '../../define/context.js';
import { toFailure } from '../../define/json/failure.js';
import { mendAnswersOn } from './mend-answers.js';
import { HttpSession, NotSentError, readRefusalStatus } from './session.js';

const MAX_PAGES = 1_000;

type RequestLimits = { signal: AbortSignal; timeout: number };

/** Whether this error is the server's own answer, rather than a failure to reach it. */
function isAnswer(thrown: unknown): boolean {
  return Object(thrown).name === 'ProtocolError';
}

/** Whether the server is known not to have run the request. A 408 may come from a proxy that stopped waiting. */
function wasTurnedAway(thrown: unknown): boolean {
  const status = readRefusalStatus(thrown) ?? 0;
  return thrown instanceof NotSentError || (status >= 400 && status < 500 && status !== 408);
}

/** Returns an error's message followed by those of its causes, since `fetch failed` alone says nothing. */
export function describeCauses(thrown: unknown): string {
  const errors = new Set<unknown>();
  for (let error = thrown; error && !errors.has(error); error = Object(error).cause) errors.add(error);
  const messages = [...errors].map((error) => toFailure(error).message);
  return messages.reduce((all, message) => (all.includes(message) ? all : `${all}: ${message}`), messages[0] ?? '');
}

/** Lists and calls the tools of one connected MCP client. */
export class Link {
  readonly #client: Client;
  readonly #label: string;
  readonly #session: HttpSession;
  readonly #pending = new Set<AbortController>();
  #probing = false;

  constructor(client: Client, label: string) {
    this.#client = client;
    this.#label = label;
    this.#session = new HttpSession(client);
  }

  async listTools(signal: AbortSignal, warn: (message: string) => void = console.warn): Promise<Tool[]> {
    if (!this.#client.getServerCapabilities()?.tools) return [];
    const tools = new Map<string, Tool>();
    const cursors = new Set<string | undefined>();
    let cursor: string | undefined;
    // Some servers repeat a cursor, which would only lead to the same pages again.
    while (!cursors.has(cursor)) {
      if (cursors.size === MAX_PAGES) throw new Error(`its list of tools goes on past ${MAX_PAGES} pages`);
      cursors.add(cursor);
      const page = await this.#ask(signal, (options) =>
        this.#client.request({ method: 'tools/list', params: { cursor } }, options),
      );
      for (const tool of page.tools) tools.set(tool.name, tool);
      for (const why of [page.leftOut ?? []].flat()) warn(`${this.#label}: ${why}.`);
      cursor = page.nextCursor || undefined;
    }
    return [...tools.values()];
  }

  async call(tool: Tool, { params, signal, emit }: ActionCtx): Promise<CallToolResult> {
    if (!this.#client.transport) throw new Error(`${this.#label} is no longer connected, so the call was not made.`);
    const onprogress = ({ message }: { message?: string }): void => void (message && emit.status(message));
    try {
      return await this.#ask(signal, (options) =>
        this.#client.callTool({ name: tool.name, arguments: params }, { ...options, onprogress, toolDefinition: tool }),
      );
    } catch (cause) {
      signal.throwIfAborted();
      if (isAnswer(cause)) throw cause;
      if (wasTurnedAway(cause))
        throw new Error(`${this.#label} did not take the call (${describeCauses(cause)}), so nothing was done.`, {
          cause,
        });
      throw new Error(
        `${this.#label} gave no usable answer (${describeCauses(cause)}). The outcome is unknown: check before you repeat the call.`,
        { cause },
      );
    }
  }

  /** Sends a request that lists or calls tools. Its session is renewed if need be, and its answer is mended. */
  #ask<Result>(signal: AbortSignal, send: (options: RequestLimits) => Promise<Result>): Promise<Result> {
    const marked = mendAnswersOn(this.#client.transport);
    return this.#session.send(signal, () => this.request(signal, (limits) => send({ ...limits, ...marked })));
  }

  /**
   * Sends a request with `signal` as its only deadline. The SDK gets a separate signal, because it never removes its
   * listener, and would later cancel a request that has long been answered.
   */
  async request<Result>(signal: AbortSignal, send: (options: RequestLimits) => Promise<Result>): Promise<Result> {
    signal.throwIfAborted();
    const controller = new AbortController();
    const stopListening = onAbort(signal, () => controller.abort(signal.reason));
    this.#pending.add(controller);
    try {
      return await send({ signal: controller.signal, timeout: MAX_TIMER_MS });
    } catch (thrown) {
      throw controller.signal.aborted ? controller.signal.reason : thrown;
    } finally {
      stopListening();
      this.#pending.delete(controller);
    }
  }

  /** When an HTTP stream breaks, the SDK leaves its request waiting. This ends the wait if the server is gone. */
  async probe(error: unknown): Promise<void> {
    // A refused request has had its error already, and says nothing of the others.
    if (this.#probing || this.#pending.size === 0 || readRefusalStatus(error)) return;
    this.#probing = true;
    const waiting = [...this.#pending];
    try {
      await (this.#client.getProtocolEra() === 'modern' ? this.#client.discover() : this.#client.ping());
    } catch (thrown) {
      // These requests may have run, so they must not be taken for ones that were refused, and be sent again.
      const lost = new Error('the connection was lost', { cause: thrown });
      if (!isAnswer(thrown)) for (const request of waiting) if (this.#pending.has(request)) request.abort(lost);
    } finally {
      this.#probing = false;
    }
  }
}
