import type { Transport } from '@modelcontextprotocol/client';
import type { Server } from './config.js';

const GOODBYE_MS = 2_000;
/** The SDK closes a server's input, then sends SIGTERM, then SIGKILL, two seconds apart. */
const EXIT_MS = 5_000;
const KEPT_STDERR_CHARS = 2_000;

export interface Channel {
  readonly transport: Transport;
  /** The end of what the server's process wrote to stderr. */
  stderr(): string;
  /** Resolves once the server's process has ended, or its session has. */
  close(): Promise<void>;
}

/** The servers that haven't been closed. They are killed when this process exits. */
const running = new Set<{ readonly pid: number | null }>();

function killRunning(): void {
  for (const { pid } of running) {
    try {
      if (pid) process.kill(pid, 'SIGKILL');
    } catch {
      // It has ended already.
    }
  }
}

export function openChannel(server: Server): Promise<Channel> {
  return server.url ? openHttp(server.url, server) : openStdio(server);
}

async function openStdio({ command = '', args = [], env, cwd }: Server): Promise<Channel> {
  const { StdioClientTransport } = await import('@modelcontextprotocol/client/stdio');
  const transport = new StdioClientTransport({ command, args: [...args], env, cwd, stderr: 'pipe' });
  let stderr = '';
  // The pipe is always read, since a server would hang once it was full.
  transport.stderr?.on('data', (chunk: Buffer) => {
    stderr = (stderr + chunk.toString()).slice(-KEPT_STDERR_CHARS);
  });

  if (running.size === 0) process.on('exit', killRunning);
  running.add(transport);
  const forget = (): void => {
    running.delete(transport);
    if (running.size === 0) process.off('exit', killRunning);
  };
  const exited = new Promise<void>((resolve) => {
    transport.onclose = resolve;
  }).then(forget);

  return {
    transport,
    stderr: () => stderr.trim(),
    async close() {
      // After a failed handshake the SDK is closing already, and this call returns at once.
      await Promise.all([transport.close(), waitAtMost(EXIT_MS, exited)]);
      forget();
    },
  };
}

async function openHttp(url: string, { headers, type }: Server): Promise<Channel> {
  const { SSEClientTransport, StreamableHTTPClientTransport } = await import('@modelcontextprotocol/client');
  const transport = new (type?.toLowerCase() === 'sse' ? SSEClientTransport : StreamableHTTPClientTransport)(
    new URL(url),
    { requestInit: { headers } },
  );
  return {
    transport,
    stderr: () => '',
    async close() {
      if ('terminateSession' in transport) await waitAtMost(GOODBYE_MS, transport.terminateSession());
      await transport.close();
    },
  };
}

/** Waits for the work to end, well or badly, but no longer than this. */
function waitAtMost(ms: number, work: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => {
      clearTimeout(timer);
      resolve();
    };
    const timer = setTimeout(done, ms);
    work.then(done, done);
  });
}
