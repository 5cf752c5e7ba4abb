import type { Loop } from 'loopchart';
import type { Skill } from 'loopchart/loops';
import type { McpConnection } from 'loopchart/mcp';
import { UsageError } from '../exit.js';
import { type BuildConfig, enterFolder } from '../runs/build-config.js';
import { askForInput } from '../terminal/ask-for-input.js';
import { findLoop } from './find-loop.js';

export interface Built {
  readonly loop: Loop;
  /** Stops the servers of its tools. */
  close(): Promise<void>;
}

/** The config's loop, with its tools and skills. */
export async function buildLoop(config: BuildConfig): Promise<Built> {
  const { mcp, skills: skillsDir, maxIterations } = config;
  enterFolder(config);
  let loop = await findLoop(config.loop);
  const skills = skillsDir ? await skillsIn(skillsDir) : undefined;
  const servers = mcp ? await serversIn(mcp) : undefined;
  const close = async (): Promise<void> => servers?.close();
  try {
    if (skills || servers)
      loop = (await import('loopchart/loops')).withCapabilities(loop, { tools: servers?.actions, skills });
    return { loop: maxIterations ? loop.with({ maxIterations }) : loop, close };
  } catch (thrown) {
    await close();
    throw thrown;
  }
}

async function skillsIn(dir: string): Promise<Skill[]> {
  const { loadSkills } = await import('loopchart/node');
  return loadSkills(dir).catch((cause: Error) => Promise.reject(new UsageError(cause.message, { cause })));
}

async function serversIn(path: string): Promise<McpConnection> {
  const { connectMcpServers } = await import('loopchart/mcp');
  return connectMcpServers(path, { input: askForInput }).catch((cause: Error) =>
    Promise.reject(cause.name === 'McpConfigError' ? new UsageError(cause.message, { cause }) : cause),
  );
}
