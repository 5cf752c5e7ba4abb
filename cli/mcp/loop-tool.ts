// A loop, as an MCP client sees and starts it. The caller is a model, so it chooses no options, and no file outside one
// folder. The tool has the loop's name, and is described by the loop's `description` and `usage`.
import { realpath } from 'node:fs/promises';
import { isAbsolute, relative, resolve, sep } from 'node:path';
import type { Tool } from '@modelcontextprotocol/server';
import { type Attachment, type JsonObject, localize, type Run } from 'loopchart';
import { openAttachment } from 'loopchart/node';
import * as v from 'valibot';
import { compileShape } from '../../src/define/schema/schema.js';
import { UsageError } from '../exit.js';
import type { Setup } from '../runs/setup.js';

export interface LoopTool {
  readonly listing: Tool;
  start(args: unknown): Promise<Run>;
}

interface Settings {
  readonly options: object;
  /** Where the files that a call may attach are. */
  readonly folder: string | undefined;
  readonly hasThreads: boolean;
}

type Args = { readonly input: string; readonly files?: string[]; readonly thread?: string };

export async function loopTool(setup: Setup, { options, folder, hasThreads }: Settings): Promise<LoopTool> {
  const { loop, runtime } = setup;
  const checked =
    loop.config.options && (await compileShape(loop.config.options, loop.name).check(options as JsonObject));
  if (checked && !checked.ok)
    throw new UsageError(`Give ${loop.name} valid options, as --options '{"${loop.name}": {…}}': ${checked.problem}`);
  const root =
    folder && (await realpath(folder).catch(() => Promise.reject(new UsageError(`There is no folder ${folder}.`))));

  const paths = v.pipe(v.array(v.string()), v.description(`Paths of files to attach, inside ${root}.`));
  const name = v.pipe(v.string(), v.description('Any name. Calls that give the same one are one conversation.'));
  const shape = compileShape(
    v.strictObject({
      input: v.pipe(v.string(), v.description('The task or question, in full.')),
      ...(root && { files: v.optional(paths) }),
      ...(hasThreads && { thread: v.optional(name) }),
    }),
    loop.name,
  );
  return {
    listing: {
      name: loop.name,
      title: localize(loop.title) || undefined,
      description: `${localize(loop.description)} ${loop.usage ?? ''}`.trim() || `Runs the ${loop.name} loop.`,
      inputSchema: { ...shape.json, type: 'object' },
    },
    async start(args): Promise<Run> {
      const given = await shape.check(args as JsonObject);
      if (!given.ok) throw new Error(given.problem);
      const { input, files = [], thread } = given.value as Args;
      const attachments = await Promise.all(files.map((path) => attach(root as string, path)));
      // A client's threads are apart from those of the command line.
      const run = runtime.run(loop, input, {
        options,
        attachments,
        thread: thread && `mcp:${thread}`,
        meta: setup.meta(),
      });
      setup.announce(run.id);
      return run as Run;
    },
  };
}

async function attach(root: string, path: string): Promise<Attachment> {
  const real = await realpath(resolve(root, path)).catch(() => undefined);
  const inner = real && relative(root, real);
  // `..` starts with a dot too. One message serves all, so that it tells nothing of the rest of the disk.
  if (!real || !inner || isAbsolute(inner) || inner.split(sep).some((part) => part.startsWith('.')))
    throw new Error(`"${path}" is not a visible file inside ${root}.`);
  return openAttachment(real);
}
