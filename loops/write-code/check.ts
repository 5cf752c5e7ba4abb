import type { ChildProcess } from 'node:child_process';
import { node } from '../shared/folder/node.js';
import { checkEnvironment } from './environment.js';

export type CheckResult = {
  passed: boolean;
  /** Goes after "The check", as in "exited with code 1". */
  ending: string;
  /** Standard output and error together. */
  output: string;
};

export interface CheckRequest {
  readonly command: string;
  readonly folder: string;
  readonly timeoutSeconds: number;
  readonly signal: AbortSignal;
}

const HEAD_LENGTH = 2_000;
const TAIL_LENGTH = 2_000;
/** How long to wait for the pipes, which a process that has left the group may hold open. */
const DRAIN_MS = 1_000;

/** Runs the command in a process group of its own, which does not outlive it. */
export async function runCheck({ command, folder, timeoutSeconds, signal }: CheckRequest): Promise<CheckResult> {
  signal.throwIfAborted();
  const child = node('child_process').spawn(command, {
    shell: true,
    cwd: folder,
    env: checkEnvironment(),
    detached: process.platform !== 'win32',
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  const output = new BoundedOutput();
  const pipes = [child.stdout, child.stderr];
  for (const pipe of pipes) pipe.setEncoding('utf8').on('data', (text: string) => output.add(text));

  const kill = (): void => killGroup(child);
  let timedOut = false;
  let timer = setTimeout(() => {
    timedOut = true;
    kill();
  }, timeoutSeconds * 1_000);
  signal.addEventListener('abort', kill);
  process.on('exit', kill);
  child.on('exit', () => {
    kill();
    clearTimeout(timer);
    timer = setTimeout(() => pipes.map((pipe) => pipe.destroy()), DRAIN_MS);
  });
  try {
    await new Promise((resolve, reject) => child.on('close', resolve).on('error', reject));
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', kill);
    process.off('exit', kill);
  }
  signal.throwIfAborted();

  const exit = child.signalCode ? `was ended by ${child.signalCode}` : `exited with code ${child.exitCode}`;
  return {
    passed: !timedOut && child.exitCode === 0,
    ending: timedOut ? `was stopped after ${timeoutSeconds} s` : exit,
    output: output.text,
  };
}

function killGroup({ pid, exitCode }: ChildProcess): void {
  if (pid === undefined) return;
  try {
    if (process.platform !== 'win32') process.kill(-pid, 'SIGKILL');
    else if (exitCode === null) node('child_process').spawnSync('taskkill', ['/pid', String(pid), '/t', '/f']);
  } catch {
    // The group has ended by itself.
  }
}

/** Keeps the start, where a compiler puts its first error, and the end, where a test runner sums up. */
class BoundedOutput {
  #head = '';
  #tail = '';
  #length = 0;

  add(text: string): void {
    const room = HEAD_LENGTH - this.#head.length;
    this.#head += text.slice(0, room);
    this.#tail = (this.#tail + text.slice(room)).slice(-TAIL_LENGTH);
    this.#length += text.length;
  }

  get text(): string {
    const cut = this.#length - this.#head.length - this.#tail.length;
    const gap = cut > 0 ? `\n[… ${cut} characters cut …]\n` : '';
    return node('util')
      .stripVTControlCharacters(this.#head + gap + this.#tail)
      .trim();
  }
}
