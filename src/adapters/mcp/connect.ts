import type { Client } from '@modelcontextprotocol/client';
import { startDeadline, unlessAborted } from '../../define/abort.js';
import type { Action } from '../../define/action.js';
import { checkConfig, either, is, type Rules } from '../../define/checks.js';
import { importPeer } from '../optional-peer.js';
import { buildActions, type Toolset } from './actions.js';
import {
  type McpConfig,
  type McpServerConfig,
  parseServers,
  resolveServers,
  type Server,
  type VariableOptions,
} from './config.js';
import { findWorkspace, readConfig } from './config-file.js';
import { describeCauses, Link } from './link.js';
import { CLIENT_INFO } from './session.js';
import { type Channel, openChannel } from './transport.js';

/** This is long enough for `npx` to download a server. */
const CONNECT_TIMEOUT_MS = 60_000;
const UNSUPPORTED_PROTOCOL_VERSION = -32_022;
/** The statuses with which a server that has only the older SSE transport answers a POST. */
const NOT_STREAMABLE = [400, 404, 405];

/**
 * Options for connecting to MCP servers. `autoApprove` and `timeoutMs` apply to each server that doesn't set its own.
 */
export interface McpOptions extends Pick<McpServerConfig, 'autoApprove' | 'timeoutMs'>, VariableOptions {
  /** How long a server may take to start and list its tools, in milliseconds. Defaults to 60 seconds. */
  readonly connectTimeoutMs?: number;
  /** Is called for each tool that is left out, with the reason. Defaults to `console.warn`. */
  readonly onWarning?: (message: string) => void;
  /** Aborts the connecting. It has no effect once the servers are connected. */
  readonly signal?: AbortSignal;
}

/** Options for connecting to one MCP server. */
type SingleOptions = McpOptions & {
  /** A prefix for the actions' names, which become `prefix__tool`. Defaults to none. */
  readonly prefix?: string;
};

/**
 * Connected MCP servers. Their tools are listed only once, and a server's process that has ended isn't restarted, so
 * connect again for either.
 */
export interface McpConnection {
  /**
   * One action for each tool. Those that the server marks with `readOnlyHint` are `parallel`. In a name, characters
   * that a model's API would refuse become `_`. A name that is then too long, shared or built in gets a hash at its
   * end.
   *
   * The model gets a result's text, pictures and PDFs, and only the type and size of other bytes. It gets the result
   * even if that is malformed or misses the tool's `outputSchema`, since the call has run. If the server reports an
   * error, the model is told and the run goes on.
   */
  readonly actions: readonly Action[];
  /**
   * Ends the servers' processes and sessions. A process that doesn't exit gets SIGTERM and then SIGKILL, two seconds
   * apart. It never rejects, and is safe to call again.
   */
  close(): Promise<void>;
}

const rules: Rules<McpOptions> = {
  autoApprove: either(is.flag, is.names),
  timeoutMs: is.duration,
  connectTimeoutMs: is.duration,
  signal: is.object,
  workspaceFolder: is.text,
  input: is.function,
  onWarning: is.function,
};
const singleRules: Rules<SingleOptions> = { ...rules, prefix: is.text };

/**
 * Connects to every server in an `mcp.json`, and turns their tools into actions named `server__tool`. Pass the file's
 * path or its content. The file may have comments. If one server fails to connect, this rejects and leaves none
 * running.
 *
 * A config can start any program, so treat it as code. A tool's sloppy schema, such as `"type": "int"`, is mended, and
 * a tool that can't be mended is left out. MCP's prompts, resource lists, sampling, tasks and OAuth are not supported.
 * It needs the package `@modelcontextprotocol/client`.
 *
 * @example
 * ```ts
 * import { defineLoop } from 'loopchart';
 * import { connectMcpServers } from 'loopchart/mcp';
 *
 * const mcp = await connectMcpServers('.vscode/mcp.json');
 * export const assistant = defineLoop({ name: 'assistant', instruction: 'Help.', actions: mcp.actions });
 * // When your runs have ended:
 * await mcp.close();
 * ```
 */
export async function connectMcpServers(config: McpConfig | string, options: McpOptions = {}): Promise<McpConnection> {
  checkConfig('connectMcpServers', options, rules);
  if (typeof config !== 'string') return connectAll(await parseServers(config, options), options);
  const { workspaceFolder = findWorkspace(config) } = options;
  return connectAll(await parseServers(await readConfig(config), { ...options, workspaceFolder }), options);
}

/**
 * Connects to one MCP server, and turns its tools into actions. They keep the tools' own names unless you give a
 * `prefix`.
 */
export async function connectMcpServer(config: McpServerConfig, options: SingleOptions = {}): Promise<McpConnection> {
  checkConfig('connectMcpServer', options, singleRules);
  return connectAll(await resolveServers([[options.prefix, config]], options), options);
}

/**
 * Turns the tools of an MCP client that you have connected yourself into actions. Use it for a server that needs OAuth.
 * The client must be from version 2 of `@modelcontextprotocol/client`, and you close it yourself.
 */
export async function mcpActions(client: Client, options: SingleOptions = {}): Promise<Action[]> {
  checkConfig('mcpActions', options, singleRules);
  if (typeof client.getProtocolEra !== 'function')
    throw new TypeError('mcpActions needs a Client from @modelcontextprotocol/client, version 2.');
  if (!client.transport) throw new Error('mcpActions needs a connected client. Await client.connect(…) first.');
  const link = new Link(client, 'The MCP server');
  return buildActions([
    { ...options, link, tools: await inTime(options, (signal) => link.listTools(signal, options.onWarning)) },
  ]);
}

async function connectAll(servers: readonly Server[], options: McpOptions): Promise<McpConnection> {
  const sdk = await importPeer(
    () => import('@modelcontextprotocol/client'),
    'loopchart/mcp',
    '@modelcontextprotocol/client',
  );
  options.signal?.throwIfAborted();
  const channels: Channel[] = [];
  let closed: Promise<unknown> | undefined;
  const close = async (): Promise<void> => {
    closed ??= Promise.allSettled(channels.map((channel) => channel.close()));
    await closed;
  };

  async function connect(server: Server): Promise<Toolset> {
    const { prefix, autoApprove = options.autoApprove, timeoutMs = options.timeoutMs } = server;
    let stderr = (): string => '';

    async function reach(target: Server, mode: 'auto' | 'legacy', signal: AbortSignal): Promise<Link> {
      const channel = await openChannel(target);
      channels.push(channel);
      if (closed) await channel.close().then(() => Promise.reject(new Error('another server has failed')));
      stderr = channel.stderr;
      const client = new sdk.Client(CLIENT_INFO, { versionNegotiation: { mode } });
      const link = new Link(client, server.label);
      if (server.url) client.onerror = (error) => void link.probe(error);
      await link.request(signal, (limits) => client.connect(channel.transport, limits));
      return link;
    }

    function negotiate(signal: AbortSignal): Promise<Link> {
      if (server.type?.toLowerCase() === 'sse') return reach(server, 'legacy', signal);
      if (server.url)
        return reach(server, 'auto', signal).catch((thrown) => {
          if (!NOT_STREAMABLE.includes(Object(thrown).status)) throw thrown;
          return reach({ ...server, type: 'sse' }, 'legacy', signal).catch(() => Promise.reject(thrown));
        });
      // To negotiate the protocol, the SDK starts a program twice. So the older protocol is tried first, and
      // negotiation only if the server refuses it.
      return reach(server, 'legacy', signal).catch((thrown) =>
        Object(thrown).code === UNSUPPORTED_PROTOCOL_VERSION ? reach(server, 'auto', signal) : Promise.reject(thrown),
      );
    }

    try {
      return await inTime(options, async (signal) => {
        const link = await negotiate(signal);
        return { link, tools: await link.listTools(signal, options.onWarning), prefix, autoApprove, timeoutMs };
      });
    } catch (cause) {
      options.signal?.throwIfAborted();
      const written = stderr() && `\nIt wrote:\n${stderr()}`;
      throw new Error(`${server.label} could not be connected: ${describeCauses(cause)}${written}`, { cause });
    }
  }

  try {
    return { actions: buildActions(await Promise.all(servers.map(connect))), close };
  } catch (thrown) {
    await close();
    throw thrown;
  }
}

async function inTime<Result>(
  { signal, connectTimeoutMs = CONNECT_TIMEOUT_MS }: McpOptions,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const timeout = startDeadline(connectTimeoutMs, 'Connecting');
  const stop = signal ? AbortSignal.any([signal, timeout.signal]) : timeout.signal;
  try {
    return await unlessAborted(() => work(stop), stop);
  } finally {
    timeout.clear();
  }
}
