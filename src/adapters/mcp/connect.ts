import type { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { deadline, unlessAborted } from '../../define/abort.js';
import type { Action } from '../../define/action.js';
import { checkConfig, either, is, type Rules } from '../../define/checks.js';
import { importPeer } from '../optional-peer.js';
import { actionsOf, type Toolset } from './actions.js';
import { type McpConfig, type McpServerConfig, type Server, serverOf, serversOf } from './config.js';
import { Link, reasonOf } from './link.js';
import { openChannel } from './transport.js';

/** Long enough for `npx` to fetch a server. */
const CONNECT_TIMEOUT_MS = 60_000;

export interface McpOptions extends Pick<McpServerConfig, 'autoApprove' | 'timeoutMs'> {
  /** The limit on starting a server and listing its tools. */
  readonly connectTimeoutMs?: number;
  /** Stops connecting. */
  readonly signal?: AbortSignal;
}

type SingleOptions = McpOptions & {
  /** Names the actions `prefix__tool`. */
  readonly prefix?: string;
};

export interface McpConnection {
  readonly actions: readonly Action[];
  /** Ends the servers' processes and sessions. It never rejects, and may be called again. */
  close(): Promise<void>;
}

const rules: Rules<McpOptions> = {
  autoApprove: either(is.flag, is.names),
  timeoutMs: is.duration,
  connectTimeoutMs: is.duration,
  signal: is.object,
};
const singleRules: Rules<SingleOptions> = { ...rules, prefix: is.text };

/** The tools of every server in a parsed `mcpServers` file, named `server__tool`. If one server fails, none is left running. */
export async function connectMcpServers(config: McpConfig, options: McpOptions = {}): Promise<McpConnection> {
  checkConfig('connectMcpServers', options, rules);
  return connectAll(serversOf(config), options);
}

/** The tools of one server, under their own names. */
export async function connectMcpServer(config: McpServerConfig, options: SingleOptions = {}): Promise<McpConnection> {
  checkConfig('connectMcpServer', options, singleRules);
  return connectAll([serverOf(config, options.prefix)], options);
}

/** The tools of a client that you have connected, and will close. */
export async function mcpActions(client: Client, options: SingleOptions = {}): Promise<Action[]> {
  checkConfig('mcpActions', options, singleRules);
  if (!client.transport) throw new Error('mcpActions needs a connected client. Await client.connect(…) first.');
  const link = new Link(client, 'The MCP server');
  return actionsOf([{ ...options, link, tools: await inTime(options, (signal) => link.listTools(signal)) }]);
}

async function connectAll(servers: readonly Server[], options: McpOptions): Promise<McpConnection> {
  const sdk = await importPeer(
    () => import('@modelcontextprotocol/sdk/client/index.js'),
    'loopchart/mcp',
    '@modelcontextprotocol/sdk',
  );
  options.signal?.throwIfAborted();
  const channels = await Promise.all(servers.map(async (server) => ({ server, ...(await openChannel(server)) })));
  let closed: Promise<unknown> | undefined;
  const close = async (): Promise<void> => {
    closed ??= Promise.allSettled(channels.map((channel) => channel.close()));
    await closed;
  };

  async function connect({ server, transport, stderr }: (typeof channels)[number]): Promise<Toolset> {
    const client = new sdk.Client({ name: 'loopchart', version: '0.1.0' });
    const link = new Link(client, server.label);
    if (server.url) client.onerror = () => void link.probe();
    const { prefix, autoApprove = options.autoApprove, timeoutMs = options.timeoutMs } = server;
    try {
      const tools = await inTime(options, async (signal) => {
        await link.request(signal, (limits) => client.connect(transport, limits));
        return link.listTools(signal);
      });
      return { link, tools, prefix, autoApprove, timeoutMs };
    } catch (cause) {
      options.signal?.throwIfAborted();
      const written = stderr() && `\nIt wrote:\n${stderr()}`;
      throw new Error(`${server.label} could not be connected: ${reasonOf(cause)}${written}`, { cause });
    }
  }

  try {
    return { actions: actionsOf(await Promise.all(channels.map(connect))), close };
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
