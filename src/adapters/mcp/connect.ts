import type { Client } from '@modelcontextprotocol/client';
import { deadline, unlessAborted } from '../../define/abort.js';
import type { Action } from '../../define/action.js';
import { checkConfig, either, is, type Rules } from '../../define/checks.js';
import { importPeer } from '../optional-peer.js';
import { actionsOf, type Toolset } from './actions.js';
import {
  type McpConfig,
  type McpServerConfig,
  resolveServers,
  type Server,
  serversOf,
  type VariableOptions,
} from './config.js';
import { readConfig, workspaceOf } from './config-file.js';
import { Link, reasonOf } from './link.js';
import { CLIENT_INFO } from './session.js';
import { type Channel, openChannel } from './transport.js';

/** Long enough for `npx` to fetch a server. */
const CONNECT_TIMEOUT_MS = 60_000;
const UNSUPPORTED_PROTOCOL_VERSION = -32_022;
/** What a server that has only the older SSE transport says to a POST. */
const NOT_STREAMABLE = [400, 404, 405];

export interface McpOptions extends Pick<McpServerConfig, 'autoApprove' | 'timeoutMs'>, VariableOptions {
  /** The limit on starting a server and listing its tools; 60 seconds unless set. */
  readonly connectTimeoutMs?: number;
  /** Told of each tool that is left out, and why. `console.warn` unless given. */
  readonly onWarning?: (message: string) => void;
  /** Stops connecting. */
  readonly signal?: AbortSignal;
}

type SingleOptions = McpOptions & {
  /** Names the actions `prefix__tool`. */
  readonly prefix?: string;
};

export interface McpConnection {
  /**
   * One for each tool. Characters that a model's API refuses in a name become `_`, and a name that is then too long,
   * shared or built in gets a hash at its end. Those with `readOnlyHint` are `parallel`.
   */
  readonly actions: readonly Action[];
  /**
   * Ends the servers' processes and sessions. A process that stays gets SIGTERM and then SIGKILL, two seconds apart. It
   * never rejects, and may be called again.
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

/** The tools of every server in an `mcp.json`, given by its path or parsed, named `server__tool`. If one server fails, none is left running. */
export async function connectMcpServers(config: McpConfig | string, options: McpOptions = {}): Promise<McpConnection> {
  checkConfig('connectMcpServers', options, rules);
  if (typeof config !== 'string') return connectAll(await serversOf(config, options), options);
  const { workspaceFolder = workspaceOf(config) } = options;
  return connectAll(await serversOf(await readConfig(config), { ...options, workspaceFolder }), options);
}

/** The tools of one server, under their own names. */
export async function connectMcpServer(config: McpServerConfig, options: SingleOptions = {}): Promise<McpConnection> {
  checkConfig('connectMcpServer', options, singleRules);
  return connectAll(await resolveServers([[options.prefix, config]], options), options);
}

/** The tools of a client that you have connected, and will close. */
export async function mcpActions(client: Client, options: SingleOptions = {}): Promise<Action[]> {
  checkConfig('mcpActions', options, singleRules);
  if (typeof client.getProtocolEra !== 'function')
    throw new TypeError('mcpActions needs a Client from @modelcontextprotocol/client, version 2.');
  if (!client.transport) throw new Error('mcpActions needs a connected client. Await client.connect(…) first.');
  const link = new Link(client, 'The MCP server');
  return actionsOf([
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
      // To ask a program which protocol it speaks, the SDK starts it twice. So that is left for one that refuses the older.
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
      throw new Error(`${server.label} could not be connected: ${reasonOf(cause)}${written}`, { cause });
    }
  }

  try {
    return { actions: actionsOf(await Promise.all(servers.map(connect))), close };
  } catch (thrown) {
    await close();
    throw thrown;
  }
}

async function inTime<Result>(
  { signal, connectTimeoutMs = CONNECT_TIMEOUT_MS }: McpOptions,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const timeout = deadline(connectTimeoutMs, 'Connecting');
  const stop = signal ? AbortSignal.any([signal, timeout.signal]) : timeout.signal;
  try {
    return await unlessAborted(() => work(stop), stop);
  } finally {
    timeout.clear();
  }
}
