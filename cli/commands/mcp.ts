import { createRequire } from 'node:module';
import { importPeer } from '../../src/adapters/optional-peer.js';
import { MAX_TIMER_MS } from '../../src/define/checks.js';
import { UsageError } from '../exit.js';
import type { BuildFlags } from '../flags.js';
import { interruption } from '../interruption.js';
import { anchored } from '../loops/find-loop.js';
import { Calls } from '../mcp/calls.js';
import { type LoopTool, loopTool } from '../mcp/loop-tool.js';
import { Archive } from '../runs/archive.js';
import { chosen } from '../runs/build-config.js';
import { type Setup, setUp } from '../runs/setup.js';
import { screen } from '../terminal/screen.js';

interface McpFlags extends BuildFlags {
  readonly store?: string | false;
  readonly files?: string;
  readonly options?: unknown;
}

const SDK = '@modelcontextprotocol/server';
const INVALID_PARAMS = -32_602;

export async function mcp(targets: readonly string[], { store, files, options, ...flags }: McpFlags): Promise<void> {
  const { CLIENT_CAPABILITIES_META_KEY, ProtocolError, Server } = await importPeer(
    () => import('@modelcontextprotocol/server'),
    'loopchart mcp',
    SDK,
  );
  const { serveStdio } = await import('@modelcontextprotocol/server/stdio');
  const { version } = createRequire(import.meta.url)('loopchart/package.json') as { version: string };
  const archive = store === false ? undefined : new Archive(store);
  const setups: Setup[] = [];
  const calls = new Calls(archive);
  try {
    for (const target of targets)
      setups.push(await setUp({ ...chosen(flags), loop: anchored(target), cwd: process.cwd() }, archive, undefined));
    const tools = await toolsOf(setups, Object(options), files, archive !== undefined);

    const serve = (): InstanceType<typeof Server> => {
      // A run may ask any number of times, and a person may take any time.
      const inputRequired = { maxRounds: Number.MAX_SAFE_INTEGER, roundTimeoutMs: MAX_TIMER_MS };
      const server = new Server({ name: 'loopchart', version }, { capabilities: { tools: {} }, inputRequired });
      server.setRequestHandler('tools/list', () => ({ tools: [...tools.values()].map(({ listing }) => listing) }));
      server.setRequestHandler('tools/call', ({ params }, { mcpReq }) => {
        const tool = tools.get(params.name);
        if (!tool) throw new ProtocolError(INVALID_PARAMS, `There is no tool "${params.name}".`);
        // A newer client says what it can do in each request, and an older one when it connects.
        const client = Object(mcpReq.envelope)[CLIENT_CAPABILITIES_META_KEY] ?? server.getClientCapabilities();
        return calls.answer(tool, params.arguments ?? {}, mcpReq, client);
      });
      return server;
    };
    const connection = serveStdio(serve);
    screen.line(`Offering ${[...tools.keys()].join(', ')} over MCP, on standard input and output.`);
    await new Promise((resolve) => {
      process.stdin.once('end', resolve).once('close', resolve);
      interruption().addEventListener('abort', resolve);
    });
    await calls.close();
    await connection.close();
  } finally {
    await Promise.all(setups.map((setup) => setup.close()));
  }
}

async function toolsOf(
  setups: readonly Setup[],
  options: Record<string, object | undefined>,
  folder: string | undefined,
  hasThreads: boolean,
): Promise<Map<string, LoopTool>> {
  const tools = new Map<string, LoopTool>();
  for (const setup of setups) {
    const { name } = setup.loop;
    if (tools.has(name)) throw new UsageError(`Two of the loops are named "${name}".`);
    tools.set(name, await loopTool(setup, { options: options[name] ?? {}, folder, hasThreads }));
  }
  const stray = Object.keys(options).find((name) => !tools.has(name));
  if (stray) throw new UsageError(`--options is keyed by a loop's name, and "${stray}" is not among the loops.`);
  return tools;
}
