import { createInterface } from 'node:readline';
import { isatty } from 'node:tty';
import type { McpInput } from 'loopchart/mcp';
import { oneLine } from './text.js';

/** Asks for a value that an MCP config leaves to the user. Nothing if no terminal is there, or nothing is typed. */
export async function askForInput({ id, description, password }: McpInput): Promise<string | undefined> {
  if (!isatty(0) || !isatty(2)) return undefined;
  const prompt = `${oneLine(String(description ?? id))}: `;
  // With no output, what is typed isn't shown.
  const output = password ? undefined : process.stderr;
  const lines = createInterface({ input: process.stdin, output, prompt, terminal: true });
  // In raw mode the terminal sends no signal of its own.
  lines.on('SIGINT', () => process.kill(process.pid, 'SIGINT'));
  if (password) process.stderr.write(prompt);
  else lines.prompt();
  const { value } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (password) process.stderr.write('\n');
  return value?.trim() || undefined;
}
