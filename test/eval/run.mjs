// Runs the tasks in ./tasks against a real model. The first line of each task's file says what it asks. The eval is no
// part of `npm test` or CI. See docs/eval.md.
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command, InvalidArgumentError, Option } from 'commander';
import { openaiModel } from 'loopchart/openai';
import { measure, table } from './measure.mjs';

const protocols = ['text', 'tools', 'schema'];
const tasks = readdirSync(new URL('tasks', import.meta.url))
  .filter((file) => file.endsWith('.mjs'))
  .map((file) => file.replace(/\.mjs$/, ''));

const options = new Command('npm run eval --')
  .requiredOption('--model <name>', 'the model to try')
  .option('--base-url <url>', 'its server; OPENAI_API_KEY goes there if it is set')
  .addOption(new Option('--protocol <names...>').choices(protocols).default(protocols, 'all'))
  .addOption(new Option('--task <names...>').choices(tasks).default(tasks, 'all'))
  .option('--cases <count>', "run only each task's first cases", wholeNumber)
  .option('--skip <count>', "leave out each task's first cases, such as those that you tuned on", wholeNumber)
  .option('--repeat <times>', 'runs of each case', wholeNumber, 1)
  .option('--context-tokens <size>', "the size of the model's context window", wholeNumber)
  .option('--params <json>', 'more fields for each request, such as {"temperature":0}', jsonObject)
  .option('--record <folder>', 'save each request and its raw response there')
  .parse()
  .opts();

if (options.record) recordInto(options.record);

const rows = [];
for (const protocol of options.protocol) {
  const { model: name, baseUrl: baseURL, contextTokens, params } = options;
  const model = openaiModel({
    model: name,
    baseURL,
    apiKey: process.env.OPENAI_API_KEY,
    protocol,
    contextTokens,
    params,
  });
  for (const task of options.task) {
    const { loop, cases } = await import(`./tasks/${task}.mjs`);
    const runs = [];
    for (const example of Array(options.repeat).fill(cases.slice(options.skip, options.cases)).flat()) {
      const run = await measure(model, loop, example);
      runs.push(run);
      console.error(`${protocol} ${task} ${runs.length}: ${run.passed ? 'passed' : 'missed'} (${run.ending})`);
      // A server that never answered says nothing about its model.
      if (run.reason === 'model_error' && run.replies === 0) process.exit(1);
    }
    rows.push({ protocol, task, runs });
  }
}
console.log(`${options.model}\n\n${table(rows)}`);

function recordInto(folder) {
  mkdirSync(folder, { recursive: true });
  const send = globalThis.fetch;
  let count = 0;
  globalThis.fetch = async (url, init) => {
    const path = join(folder, String(++count).padStart(4, '0'));
    writeFileSync(`${path}.request.json`, init.body);
    const response = await send(url, init);
    response
      .clone()
      .text()
      .then(
        (text) => writeFileSync(`${path}.sse`, text),
        (error) => console.error(`${path}.sse was not saved: ${error.message}`),
      );
    return response;
  };
}

function wholeNumber(text) {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number above 0.');
  return Number(text);
}

function jsonObject(text) {
  try {
    return { ...JSON.parse(text) };
  } catch (error) {
    throw new InvalidArgumentError(error.message);
  }
}
