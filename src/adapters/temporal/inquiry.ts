// Queries a workflow about its run. Only a worker can answer, and a client isn't told of changes, so it has to poll.
import { setTimeout as sleep } from 'node:timers/promises';
import { backoffMs } from '../../../machines/backoff.js';
import type { TemporalClient } from './connection.js';
import { type Payload, unpackPayload } from './payload.js';
import { QUERY } from './protocol.js';

const FIRST_PAUSE_MS = 25;
const LONGEST_PAUSE_MS = 2_000;
/** gRPC's codes for a deadline, a busy workflow, a task queue without workers, and a server that is away. */
const PASSING: readonly unknown[] = [4, 8, 9, 14];
const UNBROKEN = ['RUNNING', 'CONTINUED_AS_NEW', 'COMPLETED'];

export function isNotFound(thrown: unknown): boolean {
  return (thrown as Error).name === 'WorkflowNotFoundError';
}

export class Inquiry {
  readonly #client: TemporalClient;
  readonly #id: string;
  readonly #signal: AbortSignal | undefined;
  #pauses = 0;

  constructor(client: TemporalClient, id: string, signal?: AbortSignal) {
    this.#client = client;
    this.#id = id;
    this.#signal = signal;
  }

  /** Sends a query, and retries until a worker answers. Without `execution`, it asks the latest one. */
  async ask<Answer>(query: string, args: unknown[], execution?: string): Promise<Answer> {
    for (;;) {
      this.#signal?.throwIfAborted();
      try {
        return await this.#client.workflow.getHandle(this.#id, execution).query<Answer, unknown[]>(query, ...args);
      } catch (thrown) {
        if (!PASSING.includes((Object((thrown as Error).cause) as { code?: unknown }).code)) throw thrown;
        await this.pause();
      }
    }
  }

  unpack<Value>(payload: Payload<Value>): Promise<Value> {
    return unpackPayload(payload, ({ ticket, execution }, index) => this.ask(QUERY.page, [ticket, index], execution));
  }

  /**
   * Waits before the next poll, longer each time. Throws if the workflow was terminated, since nothing more will
   * happen.
   */
  async pause(): Promise<void> {
    const ms = backoffMs(++this.#pauses, FIRST_PAUSE_MS, LONGEST_PAUSE_MS, 1);
    if (ms === LONGEST_PAUSE_MS) {
      const handle = this.#client.workflow.getHandle(this.#id);
      const described = await handle.describe().catch(() => undefined);
      if (described && !UNBROKEN.includes(described.status.name)) await handle.result();
    }
    await sleep(ms, undefined, { signal: this.#signal });
  }

  quicken(): void {
    this.#pauses = 2;
  }
}
