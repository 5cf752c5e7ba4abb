import type { CallToolResult, Client, Tool } from '@modelcontextprotocol/client';
import { onAbort } from '../../define/abort.js';
import { MAX_TIMER_MS } from '../../define/checks.js';
import type { ActionCtx } from '../../define/context.js';
import { failureOf } from '../../define/json/failure.js';

const MAX_PAGES = 1_000;

/** The server answered, if only with an error. */
function isAnswer(thrown: unknown): boolean {
  return Object(thrown).name === 'ProtocolError';
}

/** The message, with the cause that `fetch failed` hides. */
export function reasonOf(thrown: unknown): string {
  const errors = new Set<unknown>();
  for (let error = thrown; error && !errors.has(error); error = Object(error).cause) errors.add(error);
  const messages = [...errors].map((error) => failureOf(error).message);
  return messages.reduce((all, message) => (all.includes(message) ? all : `${all}: ${message}`), messages[0] ?? '');
}

/** The requests that we make of a connected client. */
export class Link {
  readonly #client: Client;
  readonly #label: string;
  readonly #pending = new Set<AbortController>();
  #probing = false;

  constructor(client: Client, label: string) {
    this.#client = client;
    this.#label = label;
  }

  async listTools(signal: AbortSignal): Promise<Tool[]> {
    if (!this.#client.getServerCapabilities()?.tools) return [];
    const tools = new Map<string, Tool>();
    const cursors = new Set<string | undefined>();
    let cursor: string | undefined;
    // A cursor that comes round again has nothing new behind it.
    while (!cursors.has(cursor)) {
      if (cursors.size === MAX_PAGES) throw new Error(`its list of tools goes on past ${MAX_PAGES} pages`);
      cursors.add(cursor);
      const page = await this.request(signal, (options) =>
        this.#client.request({ method: 'tools/list', params: { cursor } }, options),
      );
      for (const tool of page.tools) tools.set(tool.name, tool);
      cursor = page.nextCursor || undefined;
    }
    return [...tools.values()].filter((tool) => tool.execution?.taskSupport !== 'required');
  }

  async call(tool: Tool, { params, signal, emit }: ActionCtx): Promise<CallToolResult> {
    if (!this.#client.transport) throw new Error(`${this.#label} is no longer connected, so the call was not made.`);
    const onprogress = ({ message }: { message?: string }): void => void (message && emit.status(message));
    try {
      return await this.request(signal, (options) =>
        this.#client.callTool({ name: tool.name, arguments: params }, { ...options, onprogress, toolDefinition: tool }),
      );
    } catch (cause) {
      signal.throwIfAborted();
      if (isAnswer(cause)) throw cause;
      throw new Error(
        `${this.#label} gave no usable answer (${reasonOf(cause)}). The outcome is unknown: check before you repeat the call.`,
        { cause },
      );
    }
  }

  /**
   * The signal is the only deadline. The SDK gets one of its own, since it never takes its listener off, and would
   * cancel a request that has long been answered.
   */
  async request<Result>(
    signal: AbortSignal,
    send: (options: { signal: AbortSignal; timeout: number }) => Promise<Result>,
  ): Promise<Result> {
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
  async probe(): Promise<void> {
    if (this.#probing || this.#pending.size === 0) return;
    this.#probing = true;
    const waiting = [...this.#pending];
    try {
      await (this.#client.getProtocolEra() === 'modern' ? this.#client.discover() : this.#client.ping());
    } catch (thrown) {
      if (!isAnswer(thrown)) for (const request of waiting) if (this.#pending.has(request)) request.abort(thrown);
    } finally {
      this.#probing = false;
    }
  }
}
