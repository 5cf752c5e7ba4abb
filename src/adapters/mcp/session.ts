// An HTTP server forgets a session when it restarts, or when the session has been idle. The SDK doesn't start a new one.
import type { Client } from '@modelcontextprotocol/client';
import { unlessAborted } from '../../define/abort.js';

export const CLIENT_INFO = { name: 'loopchart', version: '0.3.0' };

/** Means that a request didn't run, because no session could be started for it. */
export class NotSentError extends Error {}

/** Returns the HTTP status with which a server refused a POST, or undefined for any other error. */
export function readRefusalStatus(thrown: unknown): number | undefined {
  const { code, status } = Object(thrown);
  return code === 'CLIENT_HTTP_NOT_IMPLEMENTED' ? status : undefined;
}

export class HttpSession {
  readonly #client: Client;
  #renewals = 0;
  #renewing: Promise<void> | undefined;

  constructor(client: Client) {
    this.#client = client;
  }

  /** Sends a request. If the server has forgotten the session, it starts a new one, and sends the request once more. */
  async send<Result>(signal: AbortSignal, request: () => Promise<Result>): Promise<Result> {
    await this.#whenRenewed(signal);
    const renewals = this.#renewals;
    try {
      return await request();
    } catch (thrown) {
      const status = readRefusalStatus(thrown);
      if (!this.#client.transport?.sessionId || (status !== 404 && status !== 400)) throw thrown;
      // The specification asks for 404. Many servers say 400, which may also be about this one request.
      const isForgotten = status === 404 || (await unlessAborted(() => this.#refusesPing(), signal));
      // Calls that run side by side share one new session.
      if (renewals === this.#renewals) {
        if (!isForgotten) throw thrown;
        this.#renewals++;
        this.#renewing = this.#initialize().finally(() => {
          this.#renewing = undefined;
        });
        // Every call that waits for the new session may be cancelled first, which would leave a rejection unhandled.
        this.#renewing.catch(() => {});
      }
    }
    await this.#whenRenewed(signal);
    return request();
  }

  async #whenRenewed(signal: AbortSignal): Promise<void> {
    const renewing = this.#renewing;
    if (!renewing) return;
    await unlessAborted(() => renewing, signal).catch((cause) => {
      throw new NotSentError('its session has expired, and a new one could not be started', { cause });
    });
  }

  #refusesPing(): Promise<boolean> {
    return this.#client.ping().then(
      () => false,
      (thrown) => readRefusalStatus(thrown) === 400,
    );
  }

  /**
   * Starts a new session, whose id the transport takes from the answer. The transport stays open, so calls that are
   * still streaming go on.
   */
  async #initialize(): Promise<void> {
    const client = this.#client;
    // The SDK has no public way to read what a user's own client said of itself.
    const { _capabilities: capabilities = {}, _clientInfo: clientInfo = CLIENT_INFO } = Object(client);
    const params = { protocolVersion: String(client.getNegotiatedProtocolVersion()), capabilities, clientInfo };
    const { protocolVersion } = await client.request({ method: 'initialize', params });
    client.transport?.setProtocolVersion?.(protocolVersion);
    await client.notification({ method: 'notifications/initialized' });
  }
}
