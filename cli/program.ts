// Every command and its flags. A command's code is loaded only when it runs.
import { createRequire } from 'node:module';
import { type Command, Option } from 'commander';
import { CHAT_SUMMARY, chat, chatCommand } from './commands/chat.js';
import { RUN_SUMMARY, run, runCommand } from './commands/run.js';
import * as flags from './flags.js';

const ID = 'the id of a run, or a unique start of it';
const SOURCE = `${ID}, or an exported .json file`;

const EXAMPLES = `
Examples:
  loopchart run log_analyze --file app.log
  loopchart run default "what went wrong?" --file app.log --model NAME
  loopchart run ./my-loop "some text" --model NAME --base-url http://127.0.0.1:8080/v1

Exit codes: 0 completed, 1 failed, 2 bad usage, 3 waiting for an answer, 130 cancelled`;

const building = (): Option[] => [flags.loopFlag(), ...flags.modelFlags(), ...flags.capabilityFlags()];
const continuing = (): Option[] => [
  flags.jsonFlag("the run's result"),
  flags.storeFlag(),
  ...building(),
  ...flags.viewFlags(),
];

/** Checks the JSON but keeps it as text, since Commander turns a parsed `null` into an empty string. */
function jsonText(text: string): string {
  flags.json(text);
  return text;
}

const secretsFlag = (): Option =>
  new Option('--secrets <file>', 'for a masked export: [hidden-1], [hidden-2] and so on, one a line');

export function program(): Command {
  const { version } = createRequire(import.meta.url)('loopchart/package.json') as { version: string };
  const root = flags
    .commandNamed('loopchart')
    .description('Runs LLM agent loops, and shows, resumes and replays their runs.')
    .version(version)
    .enablePositionalOptions()
    .addHelpText('after', EXAMPLES);
  const command = (name: string, summary: string, options: readonly Option[] = []): Command =>
    flags.withFlags(root.command(name).description(summary), options);

  root.commandsGroup('Loops:');
  // These read their own line, help included, since their flags depend on the loop.
  const runner = command('run [loop] [text...]', RUN_SUMMARY).helpOption(false).allowUnknownOption();
  runner.action(() => run(root.args.slice(1)));
  runner.helpInformation = (): string => runCommand().helpInformation();
  const chatter = command('chat [loop] [text...]', CHAT_SUMMARY).helpOption(false).allowUnknownOption();
  chatter.action(() => chat(root.args.slice(1)));
  chatter.helpInformation = (): string => chatCommand().helpInformation();
  command('list', 'list the shipped loops', [flags.jsonFlag('the loops')]).action(async (options) =>
    (await import('./commands/list.js')).list(options),
  );
  command('new', 'start a loop: a folder with an action, prompts and a test')
    .argument('<name>', "the loop's name, which is also its folder")
    .action(async (name) => (await import('./commands/new.js')).newLoop(name));
  command('mcp', 'offer loops as tools to an MCP client, on standard input and output', [
    new Option('--options <json>', `each loop's options, such as '{"smart_qa": {"dir": "docs"}}'`).argParser(
      flags.json,
    ),
    new Option('--files <dir>', 'let a call attach the files in this folder').argParser(flags.filled),
    flags.storeFlag(),
    new Option('--no-store', 'record nothing'),
    ...flags.modelFlags(),
    ...flags.capabilityFlags(),
  ])
    .argument('<loop...>', 'names from "loopchart list", or paths such as ./my-loop.js')
    .action(async (loops, options) => (await import('./commands/mcp.js')).mcp(loops, options));
  command('serve', 'offer loops as conversations over HTTP, on 127.0.0.1 with a token', [
    new Option('--port <n>', 'any free one unless set').argParser(flags.wholeNumber(0, 65_535)),
    new Option('--options <json>', `each loop's options, such as '{"smart_qa": {"dir": "docs"}}'`).argParser(
      flags.json,
    ),
    new Option('--store <path|url>', 'a folder, a .db file or a postgres:// URL; .loopchart unless set').argParser(
      flags.filled,
    ),
    ...flags.modelFlags(),
    ...flags.capabilityFlags(),
  ])
    .argument('<loop...>', 'names from "loopchart list", or paths such as ./my-loop.js; the first is the default')
    .action(async (loops, options) => (await import('./commands/serve.js')).serve(loops, options));

  root.commandsGroup('Runs:');
  command('runs', 'list the recorded runs, the latest first', [
    flags.jsonFlag('the runs'),
    flags.storeFlag(),
    new Option('--thread <name>', 'only the runs of this conversation'),
    new Option('--limit <count>', 'how many to list at most').default(50).argParser(flags.wholeNumber(1)),
  ]).action(async (options) => (await import('./commands/runs.js')).runs(options));
  command('show', "show a run's steps, and its answer or what it waits for", [
    new Option('--thread <name>', 'show this conversation, in place of a run'),
    flags.jsonFlag('the run or the conversation'),
    flags.storeFlag(),
  ])
    .argument('[id]', SOURCE)
    .action(async (id, options) => (await import('./commands/show.js')).show(id, options));
  command('resume', 'go on with a run that was interrupted, or that waits', continuing())
    .argument('<id>', ID)
    .action(async (id, options) => (await import('./commands/resume.js')).resume(id, options));
  command('respond', 'answer what a run waits for, and go on with it', [
    new Option('--approve', 'let the action run').conflicts('deny'),
    new Option('--deny', 'refuse the action'),
    new Option('--params <json>', 'with --approve, all the params to run an editable action with')
      .argParser(jsonText)
      .conflicts('deny'),
    new Option('--reason <text>', 'what to tell the model of a denial'),
    new Option('--text <text>', 'the answer to a question, or the result of a job'),
    new Option('--result <json>', 'the result of a tool that runs in a page').argParser(jsonText).conflicts('error'),
    new Option('--error <text>', 'why such a tool has no result').argParser(flags.filled),
    ...continuing(),
  ])
    .argument('<id>', ID)
    .argument('[wait...]', "the wait's id, needed if several are open; other words are the answer's text")
    .action(async (id, words, options) => (await import('./commands/respond.js')).respond(id, words, options));
  command('rm', 'remove runs, with their artifacts', [
    new Option('--older-than <age>', 'remove all ended runs and conversations last touched that long ago, such as 30d'),
    flags.storeFlag(),
  ])
    .argument('[id...]', ID)
    .action(async (ids, options) => (await import('./commands/rm.js')).rm(ids, options));

  root.commandsGroup('Debugging:');
  command('export', 'write a run as one JSON file', [
    new Option('-o, --output <file>', 'a new file to write, in place of standard output').argParser(flags.filled),
    flags.storeFlag(),
  ])
    .argument('<id>', ID)
    .action(async (id, options) => (await import('./commands/export.js')).exportCommand(id, options));
  command('replay', "check a run against today's code, with no model", [
    secretsFlag(),
    new Option(
      '--rerun [name...]',
      'also run these actions and hooks again, side effects and all; every one if none is named',
    ),
    flags.jsonFlag('the report'),
    flags.storeFlag(),
    flags.loopFlag(),
    ...flags.capabilityFlags(),
  ])
    .argument('<id>', SOURCE)
    .action(async (id, options) => (await import('./commands/replay.js')).replayCommand(id, options));
  command('fork', 'start a new run from a past turn of another', [
    new Option('--turn <n>', 'the turn to take again, from 1').argParser(flags.wholeNumber(1)).makeOptionMandatory(),
    new Option('--vars <json>', 'a patch on the vars').argParser(flags.json),
    new Option('--reply <text>', `the model's reply in that turn, such as '{"@action": "finish"}'`),
    secretsFlag(),
    new Option('--instruction <text>', "stands in for the loop's instruction"),
    new Option(
      '--effects <kind>',
      "recorded, unless set, gives calls the original's results and asks before any other; live runs handlers and finalize again",
    ).choices(['live', 'recorded']),
    new Option('--child <n>', "the child whose turn it is: 2 is the second, and 2.1 is that one's first"),
    ...continuing(),
  ])
    .argument('<id>', SOURCE)
    .action(async (id, options) => (await import('./commands/fork.js')).fork(id, options));
  command('eval', 'score variants of a loop on a set of cases', [
    new Option(
      '--min <score>',
      'exit with 1 if a mean is below this; scorer=0.9 is for one scorer (repeatable)',
    ).argParser(flags.repeated),
    new Option('--cases <file...>', 'more cases, in JSON, such as the visualizer saves'),
    new Option('--repeat <n>', 'how many times to run each case').argParser(flags.wholeNumber(1)),
    new Option('--concurrency <n>', 'how many runs go at once; 1 unless set').argParser(flags.wholeNumber(1)),
    flags.jsonFlag('the report'),
    flags.storeFlag(),
    new Option('--no-store', 'record nothing'),
    ...flags.modelFlags(),
    ...flags.viewFlags(),
  ])
    .argument('<file>', 'a module that exports { loop, cases, scorers }')
    .action(async (file, options) => (await import('./commands/eval.js')).evalCommand(file, options));
  command('view', 'open the recorded runs in the visualizer', [
    flags.storeFlag(),
    ...flags.serverFlags(),
    ...building(),
  ]).action(async (options) => (await import('./commands/view.js')).view(options));
  command('chart', "print a loop's statechart, with its guards and its flow", [
    new Option('--format <name>', "Mermaid, or JSON for Stately's editor")
      .choices(['mermaid', 'json'])
      .default('mermaid'),
    new Option('--json', 'the same as --format json').implies({ format: 'json' }),
  ])
    .argument('[loop]', "a shipped loop's name, or a path; without one, the chart with every built-in guard")
    .action(async (loop, options) => (await import('./commands/chart.js')).chart(loop, options));

  return root.commandsGroup('Help:').helpCommand(true);
}
