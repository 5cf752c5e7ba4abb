// The flags that several commands share.
import { Command, InvalidArgumentError, Option } from 'commander';
import { inert } from './terminal/text.js';

export const PROTOCOLS = ['text', 'tools', 'schema'] as const;

/** The provider that needs no package, and is used unless another is named. */
export const OWN_PROVIDER = 'openai-compatible';

export interface ModelFlags {
  readonly provider?: string;
  readonly model?: string;
  readonly speedModel?: string;
  readonly qualityModel?: string;
  readonly baseUrl?: string;
  readonly protocol?: (typeof PROTOCOLS)[number];
  readonly contextTokens?: number;
  readonly price?: string;
}

/** What a run is built from. For a stored run, each one replaces what was recorded. */
export interface BuildFlags extends ModelFlags {
  readonly loop?: string;
  readonly mcp?: string;
  readonly skills?: string;
}

export interface ViewFlags {
  readonly view?: boolean;
  readonly port?: number;
  readonly open?: boolean;
}

export interface StoreFlags {
  readonly store?: string;
}

export interface JsonFlag {
  readonly json?: boolean;
}

/** For a command that goes on with a stored run. */
export type ContinueFlags = BuildFlags & ViewFlags & StoreFlags & JsonFlag;

export function wholeNumber(min: number, max: number = Number.MAX_SAFE_INTEGER): (text: string) => number {
  const range = max === Number.MAX_SAFE_INTEGER ? `of ${min} or more` : `from ${min} to ${max}`;
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Use a whole number ${range}.`);
  };
}

/** An unset shell variable gives an empty value, which must not fall back to another server or folder. */
export function filled(text: string): string {
  if (text.trim() === '') throw new InvalidArgumentError('It is empty.');
  return text;
}

export function repeated(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, filled(text)];
}

export function json(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (thrown) {
    throw new InvalidArgumentError(`It is not JSON: ${(thrown as Error).message}`);
  }
}

function matching(pattern: RegExp, advice: string): (text: string) => string {
  return (text) => {
    if (pattern.test(text)) return text;
    throw new InvalidArgumentError(advice);
  };
}

const grouped = (heading: string, options: Option[]): Option[] => options.map((option) => option.helpGroup(heading));

export const modelFlags = (): Option[] =>
  grouped('Model:', [
    new Option('-m, --model <name>', 'the model to use (or set LOOPCHART_MODEL)').argParser(filled),
    new Option('--provider <name>', 'an installed AI SDK provider, such as anthropic or google').argParser(
      matching(/^[a-z][a-z\d-]*$/, 'Use what follows "@ai-sdk/" in its package\'s name, such as anthropic.'),
    ),
    new Option('--speed-model <name>', 'the model for quick judgements').argParser(filled),
    new Option('--quality-model <name>', 'the model for reports and reviews').argParser(filled),
    new Option('--base-url <url>', 'the server to ask (or set OPENAI_BASE_URL)').argParser(filled),
    new Option('--protocol <name>', 'how the model gives its choice; tools at hosted services, else text').choices(
      PROTOCOLS,
    ),
    new Option('--context-tokens <n>', "the size of the model's context window").argParser(wholeNumber(1)),
    new Option('--price <in,out>', "dollars for a million of --model's tokens").argParser(
      matching(/^\d*\.?\d+(,\d*\.?\d+){1,3}$/, 'Use INPUT,OUTPUT or INPUT,OUTPUT,CACHED,CACHE_WRITE, such as 3,15.'),
    ),
  ]);

export const capabilityFlags = (): Option[] =>
  grouped('Tools and skills:', [
    new Option('--mcp <file>', 'offer the tools of the servers in an mcp.json').argParser(filled),
    new Option('--skills <dir>', 'offer the SKILL.md folders in this folder').argParser(filled),
  ]);

export const serverFlags = (): Option[] =>
  grouped('Visualizer:', [
    new Option('--port <n>', 'its port on 127.0.0.1; any free one unless set').argParser(wholeNumber(0, 65_535)),
    new Option('--no-open', "print its URL, and don't open a browser"),
  ]);

export const viewFlags = (): Option[] => [
  new Option('--view', 'follow the run in the visualizer').helpGroup('Visualizer:'),
  ...serverFlags(),
];

export const storeFlag = (): Option =>
  new Option('--store <path>', 'a folder or .db file of runs; .loopchart unless set').argParser(filled);

export const loopFlag = (): Option =>
  new Option('--loop <name|path>', 'the loop to use in place of the recorded one').argParser(filled);

export const jsonFlag = (what: string): Option => new Option('--json', `print ${what} as JSON`);

export function withFlags(command: Command, options: readonly Option[]): Command {
  for (const option of options) command.addOption(option);
  return command;
}

/** A command that throws instead of exiting, and whose errors can't carry an argument's escape sequences. */
export function commandNamed(name: string): Command {
  return new Command(name).exitOverride().configureOutput({
    outputError: (text, write) =>
      write(
        `${inert(
          text
            .trim()
            .replace(/^error:/, 'loopchart:')
            .replaceAll('\n', ' '),
        )}\n`,
      ),
  });
}
