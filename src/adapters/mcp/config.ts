import { resolve } from 'node:path';
import { parseEnv } from 'node:util';
import * as v from 'valibot';
import { MAX_TIMER_MS } from '../../define/checks.js';
import { McpConfigError, readText } from './config-file.js';
import { expand, findInputIds, type McpInput, type Scope, variableOfInput } from './variables.js';

/**
 * How to reach one MCP server. It needs either `command` or `url`. Keys that aren't listed here are ignored.
 *
 * Its strings may hold these variables:
 *
 * - `${NAME}`, `${env:NAME}` and `${NAME:-fallback}` stand for an environment variable. It is an error if the variable
 *   is unset and has no fallback.
 * - `${workspaceFolder}` stands for the option of that name, and `${workspaceFolderBasename}` for its last part.
 * - `${userHome}` stands for your home folder, and `${pathSeparator}` and `${/}` for the system's path separator.
 * - `${input:api-key}` stands for the environment variable `LOOPCHART_INPUT_API_KEY`, else what the `input` option
 *   returns, else the input's `default`.
 */
export interface McpServerConfig {
  /** The program to start, for a server that speaks over stdio. It is started without a shell. */
  readonly command?: string;
  /** The arguments to pass to `command`. */
  readonly args?: readonly string[];
  /**
   * Environment variables for the server. It inherits only a few of this process's, such as `PATH` and `HOME`, and
   * never your API keys. Behind a proxy, `npx` may need `HTTPS_PROXY` or `NODE_EXTRA_CA_CERTS` here. A null drops a
   * variable that `envFile` sets.
   */
  readonly env?: Readonly<Record<string, string | number | boolean | null>>;
  /**
   * The path of a file of `NAME=value` lines, relative to `workspaceFolder`. A variable in `env` overrides one in this
   * file.
   */
  readonly envFile?: string;
  /**
   * The folder in which the server starts, relative to `workspaceFolder`. Defaults to `workspaceFolder` in a config
   * with `servers`, and otherwise to this process's working folder.
   */
  readonly cwd?: string;
  /**
   * The address of a server that speaks over HTTP. Credentials go in `headers`, not in the URL.
   *
   * If the server has forgotten its session, a new session is started and the refused call is sent again. What the
   * server kept in the old session is gone.
   */
  readonly url?: string;
  /** Headers to send with every request to `url`. */
  readonly headers?: Readonly<Record<string, string>>;
  /**
   * The transport: `stdio`, `http` or `sse`. Unless it is `sse`, a `url` is tried as streamable HTTP first, and then as
   * SSE.
   */
  readonly type?: string;
  /**
   * The tools that may run without an approval, by the server's own names for them, or `true` for all. Every other call
   * waits for an approval, even if the server says that the tool only reads. Defaults to none.
   */
  readonly autoApprove?: boolean | readonly string[];
  /**
   * How long one call may take, in milliseconds. After that, the model is told that the outcome is unknown, and the
   * call is not sent again. Defaults to 5 minutes.
   */
  readonly timeoutMs?: number;
  /** Whether `connectMcpServers` should skip this server. Defaults to false. */
  readonly disabled?: boolean;
}

type Entries = Readonly<Record<string, McpServerConfig>>;

/**
 * The content of an `mcp.json`. It has the servers by name, under `servers` as in VS Code, or under `mcpServers` as in
 * most other clients.
 */
export type McpConfig = ({ readonly mcpServers: Entries } | { readonly servers: Entries }) & {
  /** Describes the values that the servers' settings ask for with `${input:id}`. */
  readonly inputs?: readonly McpInput[];
};

/** Options that fill in the variables in a server's settings. */
export interface VariableOptions {
  /**
   * The folder that `${workspaceFolder}` stands for. Defaults to the project whose `.vscode` or `.cursor` folder holds
   * the config file, and otherwise to the working folder.
   */
  readonly workspaceFolder?: string;
  /**
   * Returns the value of an `${input:id}`, for example by asking the user. It is called only if the environment
   * variable `LOOPCHART_INPUT_<ID>` is unset. If it returns undefined, the input's `default` is used.
   */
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
function buildServerSchema(scope: Scope): v.GenericSchema<unknown, McpServerConfig> {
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

export function parseServers(config: unknown, options: VariableOptions): Promise<Server[]> {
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
  for (const id of new Set(findInputIds(entries))) {
    const input = declared.find((candidate) => candidate?.id === id) ?? { id };
    const value = process.env[variableOfInput(id)] ?? (await options.input?.(input)) ?? input.default;
    if (value !== undefined) inputs.set(id, value);
  }
  const schema = buildServerSchema({ workspaceFolder, inputs });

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
