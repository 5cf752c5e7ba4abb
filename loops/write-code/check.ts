import type { Readable } from 'node:stream';
import { node } from '../shared/folder/node.js';
import { checkEnvironment } from './environment.js';
import { FailureLines } from './failure-lines.js';
import { SUPERVISOR } from './supervisor.js';

export type CheckResult = {
  passed: boolean;
  /** Goes after "The check", as in "exited with code 1". */
  ending: string;
  /** Standard output and error together. Of a long one, the lines that tell what failed. */
  output: string;
};

export interface CheckRequest {
  readonly command: string;
  readonly folder: string;
  readonly timeoutSeconds: number;
  readonly signal: AbortSignal;
}

type Report = { code?: number | null; signal?: string | null; timedOut?: true; error?: string };

/** How long to wait for the pipes, which a process that could not be killed may hold open. */
const DRAIN_MS = 1_000;

/** Runs the command. Nothing that it starts outlives it, its timeout or this process. */
export async function runCheck({ command, folder, timeoutSeconds, signal }: CheckRequest): Promise<CheckResult> {
  signal.throwIfAborted();
  const settings = [command, `${timeoutSeconds * 1_000}`, crypto.randomUUID()];
  const child = node('child_process').spawn(process.execPath, ['-e', SUPERVISOR, '--', ...settings], {
    cwd: folder,
    env: checkEnvironment(),
    // What kills this process's group must leave the supervisor to clean up.
    detached: true,
    windowsHide: true,
    stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
  });
  const output = new FailureLines();
  const pipes = [child.stdout, child.stderr];
  for (const pipe of pipes) pipe.setEncoding('utf8').on('data', (text: string) => output.add(text));
  let reported = '';
  (child.stdio[3] as Readable).on('data', (bytes) => {
    reported += bytes;
  });

  const stop = (): void => void child.stdin.destroy();
  let timer: NodeJS.Timeout | undefined;
  signal.addEventListener('abort', stop);
  child.on('exit', () => {
    timer = setTimeout(() => pipes.map((pipe) => pipe.destroy()), DRAIN_MS);
  });
  try {
    await new Promise((resolve, reject) => child.on('close', resolve).on('error', reject));
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', stop);
  }
  signal.throwIfAborted();

  const report: Report = JSON.parse(reported || '{}');
  if (report.error) throw new Error(`The check could not be started: ${report.error}`);
  const exit =
    typeof report.code === 'number'
      ? `exited with code ${report.code}`
      : `was ended by ${report.signal ?? child.signalCode}`;
  return {
    passed: report.code === 0,
    ending: report.timedOut ? `was stopped after ${timeoutSeconds} s` : exit,
    output: output.end(),
  };
}
