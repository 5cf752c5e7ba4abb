// The ${…} forms that editors allow in a server's settings.
import { homedir } from 'node:os';
import { basename, sep } from 'node:path';

/** A value that a config asks the user for, with `${input:id}`. */
export interface McpInput {
  /** The name by which `${input:id}` refers to this value. */
  readonly id: string;
  /** The text to show when asking the user for the value. */
  readonly description?: string;
  /** Whether the value is a secret, which should be hidden as it is typed. */
  readonly password?: boolean;
  /** The value to use if neither the environment nor the `input` option gives one. */
  readonly default?: string;
}

export interface Scope {
  readonly workspaceFolder: string;
  readonly inputs: ReadonlyMap<string, string>;
}

const VARIABLE = /\$\{(?:(input|command|config|workspaceFolder):(?!-)([^}]+)|(env:)?(\w+|\/)(?::-([^}]*))?)\}/g;

/** The ids of the inputs that these settings use. */
export function findInputIds(settings: unknown): string[] {
  if (typeof settings === 'string')
    return [...settings.matchAll(VARIABLE)].flatMap(([, kind, id = '']) => (kind === 'input' ? id : []));
  return settings && typeof settings === 'object' ? Object.values(settings).flatMap(findInputIds) : [];
}

/** Returns the name of the environment variable that can supply an input's value, so that nobody has to be asked. */
export function variableOfInput(id: string): string {
  return `LOOPCHART_INPUT_${id.replace(/\W/g, '_').toUpperCase()}`;
}

export function expand(text: string, { workspaceFolder, inputs }: Scope, refuse: (problem: string) => void): string {
  const predefined = new Map([
    ['workspaceFolder', workspaceFolder],
    ['workspaceFolderBasename', basename(workspaceFolder)],
    ['userHome', homedir()],
    ['pathSeparator', sep],
    ['/', sep],
  ]);
  const missing = (what: string): string => {
    refuse(`uses ${what}`);
    return '';
  };
  return text.replace(VARIABLE, (whole, kind?: string, id = '', env?: string, name = '', fallback?: string) => {
    if (kind === 'input')
      return inputs.get(id) ?? missing(`the input "${id}", which has no value. Set ${variableOfInput(id)}`);
    if (kind) return missing(`${whole}, which only an editor knows`);
    const value = (env ? undefined : predefined.get(name)) ?? (process.env[name] || (fallback ?? process.env[name]));
    return value ?? missing(`the environment variable ${name}, which is not set`);
  });
}
