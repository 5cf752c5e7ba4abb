import { resolve } from 'node:path';
import { parseEnv } from 'node:util';
import * as v from 'valibot';
import { MAX_TIMER_MS } from '../../define/checks.js';
import { McpConfigError, readText } from './config-file.js';
import { expand, inputIdsIn, type McpInput, type Scope, variableOfInput } from './variables.js';

export interface McpServerConfig {
  /** Starts a server that speaks over stdio. No shell is involved. */
  readonly command?: string;
  readonly args?: readonly string[];
  /** Of this process's own variables, the server gets only a few, such as PATH and HOME. */
  readonly env?: Readonly<Record<string, string | number | boolean | null>>;
  /** A file of `NAME=value` lines, for the variables that `env` leaves out. */
  readonly envFile?: string;
  /** Where the server starts. It and `envFile` are relative to `workspaceFolder`. */
  readonly cwd?: string;
  /** Reaches a server over HTTP. */
  readonly url?: string;
  /** Sent with every request to `url`. */
  readonly headers?: Readonly<Record<string, string>>;
  /** `stdio`, `http` or `sse`. Unless it is `sse`, a URL is tried as streamable HTTP first. */
  readonly type?: string;
  /** The tools that need no approval, by the server's own names; `true` for all. */
  readonly autoApprove?: boolean | readonly string[];
  /** The limit on one call; 5 minutes unless set. Past it, the model is told that the outcome is unknown. */
  readonly timeoutMs?: number;
  /** Skips the server. */
  readonly disabled?: boolean;
}

type Entries = Readonly<Record<string, McpServerConfig>>;

/** `servers` is VS Code's form, and `mcpServers` that of most other clients. */
export type McpConfig = ({ readonly mcpServers: Entries } | { readonly servers: Entries }) & {
  readonly inputs?: readonly McpInput[];
};

export interface VariableOptions {
  /** What `${workspaceFolder}` stands for: the project that holds the file's `.vscode` folder, else the working folder. */
  readonly workspaceFolder?: string;
  /** Gives the value of an `${input:id}` that `LOOPCHART_INPUT_<ID>` doesn't hold. With none, its `default` is used. */
  readonly input?: (input: McpInput) => string | undefined | Promise<string | undefined>;
}

function isPlainHttpUrl(url: string): boolean {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  return parsed !== undefined && /^https?:$/.test(parsed.protocol) && !parsed.username && !parsed.password;
}

export interface Server extends McpServerConfig {
  readonly env?: Record<string, string>;
  readonly label: string;
  readonly prefix?: string;
}

// Messages never quote a value, which may be a secret. Keys that other clients keep in the same file are ignored.
function schemaIn(scope: Scope): v.GenericSchema<unknown, McpServerConfig> {
  const text = v.pipe(
    v.string('must be a string'),
    v.rawTransform(({ dataset, addIssue }) => expand(dataset.value, scope, (message) => addIssue({ message }))),
  );
  const scalar = v.pipe(
    v.union([v.string(), v.number(), v.boolean()], 'must be a string'),
    v.transform<string | number | boolean, string>(String),
    text,
  );
  const header = v.pipe(text, v.regex(/^[\t\x20-\x7e]*$/, 'must be one line of ASCII'));
  return v.pipe(
    v.object(
      {
        command: v.optional(text),
        args: v.optional(v.array(scalar, 'must be a list')),
        env: v.optional(v.record(v.string(), v.nullable(scalar), 'must be an object')),
        envFile: v.optional(text),
        cwd: v.optional(text),
        url: v.optional(
          v.pipe(text, v.check(isPlainHttpUrl, 'must be an http(s) URL, with any credentials in "headers"')),
        ),
        headers: v.optional(v.record(v.string(), header, 'must be an object')),
        type: v.optional(
          v.pipe(text, v.regex(/^(stdio|local|sse|(streamable[-_]?)?http)$/i, 'must be "stdio", "http" or "sse"')),
        ),
        autoApprove: v.optional(v.union([v.boolean(), v.array(v.string())], 'must be true, false or a list of tools')),
        timeoutMs: v.optional(
          v.message(v.pipe(v.number(), v.minValue(1), v.maxValue(MAX_TIMER_MS)), 'must be milliseconds, up to 24 days'),
        ),
      },
      'must be an object',
    ),
    v.check(({ command, url }) => !command !== !url, 'needs either "command" or "url"'),
  );
}

/** A server's settings as they were written, and the name that its tools go under. */
type Entry = readonly [prefix: string | undefined, settings: unknown];

export function serversOf(config: unknown, options: VariableOptions): Promise<Server[]> {
  const { servers, mcpServers = servers, inputs } = Object(config) as Record<string, unknown>;
  if (typeof mcpServers !== 'object' || mcpServers === null || Array.isArray(mcpServers))
    throw new McpConfigError(
      'An MCP config looks like { "mcpServers": { "name": { "command": "…", "args": […] } } }, or the same under "servers".',
    );
  // VS Code starts a server in the workspace's folder.
  const start = mcpServers === servers ? { cwd: '.' } : {};
  const entries = Object.entries(mcpServers).flatMap(([name, entry]): Entry[] =>
    entry?.disabled ? [] : [[name, { ...start, ...entry }]],
  );
  return resolveServers(entries, options, Array.isArray(inputs) ? inputs : []);
}

export async function resolveServers(
  entries: readonly Entry[],
  options: VariableOptions,
  declared: readonly McpInput[] = [],
): Promise<Server[]> {
  const workspaceFolder = resolve(options.workspaceFolder ?? '.');
  const inputs = new Map<string, string>();
  for (const id of new Set(inputIdsIn(entries))) {
    const input = declared.find((candidate) => candidate?.id === id) ?? { id };
    const value = process.env[variableOfInput(id)] ?? (await options.input?.(input)) ?? input.default;
    if (value !== undefined) inputs.set(id, value);
  }
  const schema = schemaIn({ workspaceFolder, inputs });

  async function serverOf([prefix, settings]: Entry): Promise<Server> {
    const label = prefix === undefined ? 'The MCP server' : `The MCP server "${prefix}"`;
    const { success, output, issues } = v.safeParse(schema, settings);
    if (!success) {
      const path = v.getDotPath(issues[0]);
      throw new McpConfigError(`${label}${path ? `: "${path}"` : ''} ${issues[0].message}.`);
    }
    const { envFile, cwd } = output;
    const fromFile = envFile ? parseEnv(await readText(resolve(workspaceFolder, envFile))) : {};
    const env = Object.entries({ ...fromFile, ...output.env }).filter(
      (pair): pair is [string, string] => pair[1] !== null,
    );
    return { ...output, env: Object.fromEntries(env), cwd: cwd && resolve(workspaceFolder, cwd), label, prefix };
  }
  return Promise.all(entries.map(serverOf));
}
