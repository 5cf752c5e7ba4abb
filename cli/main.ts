#!/usr/bin/env node
import module from 'node:module';
import { CommanderError } from 'commander';
import { EXIT, UsageError } from './exit.js';
import { program } from './program.js';
import { exit, guardOutput, printError } from './terminal/output.js';

function fail(thrown: unknown): Promise<never> {
  // Commander has already printed its own errors, its help and the version.
  if (thrown instanceof CommanderError) return exit(thrown.exitCode === 0 ? EXIT.ok : EXIT.usage);
  const lacksSecrets = thrown instanceof Error && thrown.name === 'MaskedRunError';
  printError(lacksSecrets ? thrown.message.replace('in "secrets"', 'with --secrets FILE, one a line') : thrown);
  const isBadAnswer = thrown instanceof Error && thrown.name === 'RespondError' && Object(thrown).code === 'invalid';
  return exit(thrown instanceof UsageError || lacksSecrets || isBadAnswer ? EXIT.usage : EXIT.failed);
}

// From Node 22 on, the modules that a command loads are compiled once, not at every start.
(module as { enableCompileCache?(): void }).enableCompileCache?.();
guardOutput();
process.on('uncaughtException', fail);
await program()
  .parseAsync()
  .then(() => exit(Number(process.exitCode ?? EXIT.ok)), fail);
