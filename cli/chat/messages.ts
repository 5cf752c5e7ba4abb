// Where a chat's messages come from: the keyboard, or the lines of standard input.
import { createInterface } from 'node:readline';
import { isatty } from 'node:tty';
import { screen } from '../terminal/screen.js';

/** With it on, the terminal marks what is pasted, so that a line end in a paste doesn't send the message. */
const [MARK_PASTES, STOP_MARKING] = ['\x1b[?2004h', '\x1b[?2004l'];

export async function* messages(): AsyncGenerator<string> {
  if (!isatty(0)) return yield* createInterface({ input: process.stdin, crlfDelay: Number.POSITIVE_INFINITY });
  const history: string[] = [];
  for (let typed = await ask(history); typed.length > 0; typed = await ask(history)) yield* typed;
}

/** The keyboard is read only here, so that a run's questions and Ctrl-C find it free. Nothing means the end. */
function ask(history: string[]): Promise<string[]> {
  return new Promise((resolve) => {
    const prompt = screen.paint('cyan', '> ');
    const lines = createInterface({ input: process.stdin, output: process.stderr, prompt, history });
    const typed: string[] = [];
    let [pasted, isPasting, wasInterrupted] = ['', false, false];
    const onKey = (_: unknown, key?: { name?: string; ctrl?: boolean }): void => {
      if (key?.name?.startsWith('paste-')) isPasting = key.name === 'paste-start';
      wasInterrupted &&= key?.ctrl === true;
    };
    process.stdin.on('keypress', onKey);
    lines.on('line', (line) => {
      pasted += `${line}\n`;
      if (isPasting) return;
      typed.push(pasted);
      pasted = '';
      // After any other lines that came with this one.
      setImmediate(() => lines.close());
    });
    lines.on('SIGINT', () => {
      if (wasInterrupted) return lines.close();
      wasInterrupted = lines.line + pasted === '';
      pasted = '';
      lines.write('', { ctrl: true, name: 'e' });
      lines.write('', { ctrl: true, name: 'u' });
      if (wasInterrupted) screen.line(screen.paint('dim', 'To leave, press Ctrl-C again, or Ctrl-D.'));
      lines.prompt();
    });
    lines.once('close', () => {
      process.stdin.off('keypress', onKey);
      process.stderr.write(`${screen.isLive ? STOP_MARKING : ''}${typed.length > 0 ? '' : '\n'}`);
      resolve(typed);
    });
    process.stderr.write(`\n${screen.isLive ? MARK_PASTES : ''}`);
    lines.prompt();
  });
}
