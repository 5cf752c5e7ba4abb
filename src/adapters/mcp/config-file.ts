import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { basename, dirname, resolve } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { type ParseError, parse, printParseErrorCode } from 'jsonc-parser';

/** A config, or a file that it names, can't be used. No server has been started. */
export class McpConfigError extends TypeError {
  override readonly name = 'McpConfigError';
}

export async function readText(path: string): Promise<string> {
  const bytes = await readFile(path).catch(({ code, message }: NodeJS.ErrnoException) => {
    throw new McpConfigError(`Cannot read ${path}: ${code === 'ENOENT' ? 'no such file' : message}.`);
  });
  return legacyHookDecode(bytes);
}

/** Reads JSON that may have comments and trailing commas. An error never quotes the file, which may hold tokens. */
export async function readConfig(path: string): Promise<unknown> {
  const text = await readText(path);
  const errors: ParseError[] = [];
  const config: unknown = parse(text, errors, { allowTrailingComma: true });
  if (!errors[0]) return config;
  const line = text.slice(0, errors[0].offset).split('\n').length;
  throw new McpConfigError(`${path} is not valid JSON: ${printParseErrorCode(errors[0].error)} on line ${line}.`);
}

/**
 * Returns the project whose `.vscode` or `.cursor` folder holds this file. Returns undefined for such a folder in the
 * home folder, since that serves every project.
 */
export function findWorkspace(path: string): string | undefined {
  const folder = dirname(resolve(path));
  return /^\.(vscode|cursor)$/.test(basename(folder)) && dirname(folder) !== homedir() ? dirname(folder) : undefined;
}
