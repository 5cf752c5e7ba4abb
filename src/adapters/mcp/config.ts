import * as v from 'valibot';
import { MAX_TIMER_MS } from '../../define/checks.js';

export interface McpServerConfig {
  /** Starts a server that speaks over stdio. No shell is involved. */
  readonly command?: string;
  readonly args?: readonly string[];
  /** Of this process's own variables, the server gets only a few, such as PATH and HOME. */
  readonly env?: Readonly<Record<string, string | number | boolean>>;
  readonly cwd?: string;
  /** Reaches a server over streamable HTTP. */
  readonly url?: string;
  readonly headers?: Readonly<Record<string, string>>;
  readonly type?: string;
  /** The tools that need no approval, by the server's own names; `true` for all. */
  readonly autoApprove?: boolean | readonly string[];
  /** The limit on one call. */
  readonly timeoutMs?: number;
  readonly disabled?: boolean;
}

export interface McpConfig {
  readonly mcpServers: Readonly<Record<string, McpServerConfig>>;
}

const VARIABLE = /\$\{(?:env:)?(\w+)(?::-([^}]*))?\}/g;

// Messages never quote a value, which may be a secret.
const text = v.pipe(
  v.string('must be a string'),
  v.rawTransform(({ dataset, addIssue }) =>
    dataset.value.replace(VARIABLE, (_, name: string, fallback: string | undefined) => {
      const value = process.env[name] || (fallback ?? process.env[name]);
      if (value === undefined) addIssue({ message: `uses the environment variable ${name}, which is not set` });
      return value ?? '';
    }),
  ),
);
const scalar = v.pipe(
  v.union([v.string(), v.number(), v.boolean()], 'must be a string'),
  v.transform<string | number | boolean, string>(String),
  text,
);
const header = v.pipe(text, v.regex(/^[\t\x20-\x7e]*$/, 'must be one line of ASCII'));

function isPlainHttpUrl(url: string): boolean {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  return parsed !== undefined && /^https?:$/.test(parsed.protocol) && !parsed.username && !parsed.password;
}

// Keys that other clients keep in the same file are ignored.
const server = v.pipe(
  v.object(
    {
      command: v.optional(text),
      args: v.optional(v.array(scalar, 'must be a list')),
      env: v.optional(v.record(v.string(), scalar, 'must be an object')),
      cwd: v.optional(text),
      url: v.optional(
        v.pipe(text, v.check(isPlainHttpUrl, 'must be an http(s) URL, with any credentials in "headers"')),
      ),
      headers: v.optional(v.record(v.string(), header, 'must be an object')),
      type: v.optional(
        v.pipe(text, v.regex(/^(stdio|(streamable[-_]?)?http)$/i, 'must be "stdio" or "http" (streamable HTTP)')),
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

export type Server = v.InferOutput<typeof server> & { readonly label: string; readonly prefix?: string };

export function serverOf(config: unknown, prefix?: string): Server {
  const label = prefix === undefined ? 'The MCP server' : `The MCP server "${prefix}"`;
  const { success, output, issues } = v.safeParse(server, config);
  if (success) return { ...output, label, prefix };
  const path = v.getDotPath(issues[0]);
  throw new TypeError(`${label}${path ? `: "${path}"` : ''} ${issues[0].message}.`);
}

export function serversOf(config: unknown): Server[] {
  const { mcpServers } = Object(config) as Partial<McpConfig>;
  if (typeof mcpServers !== 'object' || mcpServers === null || Array.isArray(mcpServers))
    throw new TypeError('An MCP config looks like { "mcpServers": { "name": { "command": "…", "args": […] } } }.');
  return Object.entries(mcpServers).flatMap(([name, entry]) => (entry?.disabled ? [] : serverOf(entry, name)));
}
