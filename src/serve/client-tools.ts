// Runs the page's client tools. Several windows may show one thread, so a lock makes only one of them run each call.
import type { JsonObject } from '../../machines/json.js';
import { sleep } from '../define/abort.js';
import { toFailure } from '../define/json/failure.js';
import type { OpenWait } from '../run/session/waits.js';
import type { Reply } from './protocol.js';
import { RemoteError } from './receive.js';

/** Other windows wait this long before they take a call, so that the window that sent the message goes first. */
const SENDERS_TURN_MS = 3_000;
/** The lock is held this long after a reply, so that other windows can hear that the call has been answered. */
const HANDOVER_MS = 5_000;

/**
 * A function in the page that runs one of the loop's client tools. It gets the call's params, and the model is told
 * what it returns or throws. `signal` aborts when the wait is over, as after a Stop, or when the component unmounts.
 */
export type ClientTool<Params = JsonObject> = (params: Params, context: { readonly signal: AbortSignal }) => unknown;

/**
 * The page's client tools, by name. The server has checked the params against the tool's schema, so each function may
 * declare its own type for them.
 */
export type ClientTools = Readonly<Record<string, { call(...given: Parameters<ClientTool>): unknown }['call']>>;

export interface ToolHost {
  /** Whether another window began the wait's run. */
  isAnothers(wait: OpenWait): boolean;
  /**
   * Returns false while the connection is down, since a wait may have ended unnoticed. The host must call
   * `retryStalled` once it is live again.
   */
  isLive(): boolean;
  respond(wait: OpenWait, reply: Reply): Promise<unknown>;
}

type ClientWait = Extract<OpenWait, { kind: 'client' }>;

/** The last queued task of each lock, by the lock's name. This replaces Web Locks in a page that lacks them. */
const lines = new Map<string, Promise<unknown>>();

export class ToolRunner {
  readonly #host: ToolHost;
  readonly #calls = new Map<string, AbortController>();
  /** The ids of the waits that couldn't be answered. They are tried again once the connection is back. */
  readonly #stalled = new Set<string>();

  constructor(host: ToolHost) {
    this.#host = host;
  }

  /** Starts a call for each new wait, and aborts the calls whose waits are no longer open. */
  update(waits: readonly OpenWait[], tools: ClientTools = {}): void {
    for (const [waitId, call] of this.#calls) {
      if (waits.some((wait) => wait.waitId === waitId)) continue;
      call.abort();
      this.#calls.delete(waitId);
    }
    for (const wait of waits) {
      if (wait.kind !== 'client' || this.#calls.has(wait.waitId) || !Object.hasOwn(tools, wait.action)) continue;
      const call = new AbortController();
      this.#calls.set(wait.waitId, call);
      this.#run(wait, tools[wait.action] as ClientTool, call.signal).catch(() => this.#stalled.add(wait.waitId));
    }
  }

  retryStalled(): void {
    for (const waitId of this.#stalled) this.#calls.delete(waitId);
    this.#stalled.clear();
  }

  async #run(wait: ClientWait, tool: ClientTool, signal: AbortSignal): Promise<void> {
    const key = `loopchart:${wait.waitId}`;
    if (this.#host.isAnothers(wait)) await sleep(SENDERS_TURN_MS, signal);
    await withLock(key, async () => {
      if (signal.aborted) return;
      if (!this.#host.isLive()) return void this.#stalled.add(wait.waitId);
      // A reply is kept until the server has it, so that a reload doesn't run the tool again.
      const json =
        inSession((storage) => storage.getItem(key)) ?? (await callTool(tool, wait.params as JsonObject, signal));
      if (json === undefined) return;
      inSession((storage) => storage.setItem(key, json));
      await this.#host.respond(wait, JSON.parse(json) as Reply).catch((thrown: unknown) => {
        const status = thrown instanceof RemoteError && thrown.status;
        // The model is told of a result that the server won't take, or the run would wait for ever.
        if (status === 413 || status === 422) return this.#host.respond(wait, { error: toFailure(thrown).message });
        if (status !== 409) throw thrown;
      });
      inSession((storage) => storage.removeItem(key));
      await sleep(HANDOVER_MS);
    });
  }
}

/** Returns the reply as JSON text, or undefined if the tool threw after it was aborted. */
async function callTool(tool: ClientTool, params: JsonObject, signal: AbortSignal): Promise<string | undefined> {
  try {
    return JSON.stringify({ result: (await tool(params, { signal })) ?? null });
  } catch (thrown) {
    return signal.aborted ? undefined : JSON.stringify({ error: toFailure(thrown).message });
  }
}

function withLock(name: string, work: () => Promise<void>): Promise<unknown> {
  const locks = globalThis.navigator?.locks;
  if (locks) return locks.request(name, work);
  const done = (lines.get(name) ?? Promise.resolve()).then(work, work);
  lines.set(name, done);
  return done.finally(() => lines.get(name) === done && lines.delete(name));
}

/** Calls `use` with the session storage. Returns undefined if the page has no storage, or may not use it. */
function inSession<Result>(use: (storage: Storage) => Result): Result | undefined {
  try {
    return use(sessionStorage);
  } catch {
    return undefined;
  }
}
