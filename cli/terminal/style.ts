import { styleText } from 'node:util';

export type Tone = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan';
export type Paint = (tone: Tone, text: string) => string;

/** False for a pipe, a dumb terminal, and under NO_COLOR. */
export function isRich(stream: NodeJS.WriteStream): boolean {
  return stream.isTTY === true && stream.hasColors();
}

export function painterFor(stream: NodeJS.WriteStream): Paint {
  return isRich(stream) ? (tone, text) => text && styleText(tone, text, { validateStream: false }) : (_, text) => text;
}
