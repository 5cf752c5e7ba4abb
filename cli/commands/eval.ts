import { dirname, resolve } from 'node:path';
import type { Attachment } from 'loopchart';
import { type EvalCase, type EvalOptions, type EvalReport, evaluate } from 'loopchart/testing';
import { isJsonObject } from '../../machines/json.js';
import { waitForAbort } from '../../src/define/abort.js';
import { toFailure } from '../../src/define/json/failure.js';
import { EXIT, UsageError } from '../exit.js';
import type { JsonFlag, ModelFlags, ViewFlags } from '../flags.js';
import { interruption } from '../interruption.js';
import { loadModule } from '../loops/load-module.js';
import { readText } from '../read-text.js';
import { Archive } from '../runs/archive.js';
import { chosen } from '../runs/build-config.js';
import { modelsOf, namesModel, withEnvironment } from '../runs/models.js';
import { duration } from '../terminal/outcome.js';
import { print, printJson } from '../terminal/output.js';
import { screen } from '../terminal/screen.js';
import { table } from '../terminal/table.js';
import { oneLine } from '../terminal/text.js';

interface EvalFlags extends ModelFlags, ViewFlags, JsonFlag {
  readonly cases?: readonly string[];
  readonly min?: readonly string[];
  readonly repeat?: number;
  readonly concurrency?: number;
  readonly store?: string | false;
}

type Floor = { readonly scorer: string; readonly least: number };

const OPTIONS = [
  'loop',
  'cases',
  'scorers',
  'variants',
  'repeat',
  'concurrency',
  'respond',
  'model',
  'models',
  'store',
];

/**
 * Runs the eval in `file`, and prints its scores. If it is stopped early, it prints no table. The runs that were scored
 * stay in the store, and the visualizer marks the eval as incomplete.
 */
export async function evalCommand(file: string, flags: EvalFlags): Promise<void> {
  const options = await optionsIn(file, flags);
  const floors = (flags.min ?? []).flatMap((text) => floorsOf(text, Object.keys(options.scorers)));
  const archive = flags.store === false || (options.store && !flags.store) ? undefined : new Archive(flags.store);
  const store = flags.store === false ? undefined : ((await archive?.open()) ?? options.store);
  const { port, open } = flags;
  if (flags.view && !store)
    throw new UsageError('--view reads the scores from the store, so it cannot go with --no-store.');
  const viewer = flags.view
    ? await (await import('loopchart/visualizer')).startVisualizer({ store, port, open })
    : undefined;
  if (viewer) screen.line(`Visualizer: ${screen.paint('cyan', viewer.url)}`);

  const signal = interruption();
  const report = await evaluate({
    ...options,
    store,
    signal,
    watch: [...(options.watch ?? []), ...(viewer ? [viewer.watch] : [])],
    onRow(row, progress) {
      const scores = Object.entries(row.scores).map(([name, score]) => `${name} ${figure(score)}`);
      const place = screen.paint('dim', `${progress.done}/${progress.total}`);
      screen.line(`${place} ${oneLine(`${row.variant} · ${row.case}: ${scores.join(', ')}`)}`);
      if (row.error) screen.line(`    ${screen.paint('red', oneLine(row.error))}`);
      options.onRow?.(row, progress);
    },
  }).catch((thrown: Error) => {
    if (signal.aborted) return undefined;
    throw thrown.name === 'DefinitionError' ? new UsageError(`${file}: ${thrown.message}`, { cause: thrown }) : thrown;
  });
  if (!report) {
    process.exitCode = EXIT.cancelled;
    return;
  }

  if (flags.json) printJson(report);
  else print(tableOf(report));
  for (const [variant, { scores }] of Object.entries(report.variants)) {
    // A mean of 0.1, 0.2 and 0.3 is a hair below 0.2.
    for (const { scorer, least } of floors.filter((floor) => (scores[floor.scorer] ?? 0) < floor.least - 1e-9)) {
      screen.line(
        screen.paint('red', oneLine(`${variant}: ${scorer} is ${figure(scores[scorer] ?? 0)}, below ${least}.`)),
      );
      process.exitCode = EXIT.failed;
    }
  }
  if (!viewer) return;
  screen.line(screen.paint('dim', 'The visualizer is still open. Press Ctrl-C to close it.'));
  await waitForAbort(signal);
  await viewer.close();
}

/** The module's default export, or else its exports by name, with the flags on top. */
async function optionsIn(file: string, flags: EvalFlags): Promise<EvalOptions> {
  const exported = await loadModule(file);
  const named = Object.fromEntries(Object.entries(exported).filter(([name]) => OPTIONS.includes(name)));
  const options = ('scorers' in Object(exported.default) ? exported.default : named) as EvalOptions;
  if (!isJsonObject(options.scorers as unknown))
    throw new UsageError(`${file} exports no eval. Add: export default { loop, cases, scorers }`);
  const cases = [options.cases ?? []].flat();
  for (const path of flags.cases ?? []) cases.push(...(await casesIn(path)));
  // LOOPCHART_MODEL fills a gap, and doesn't replace the file's own model.
  const isModelGiven = namesModel(flags) || !(options.model ?? options.models);
  const models = isModelGiven ? (await modelsOf(withEnvironment({ loop: file, ...chosen(flags) }))).options : {};
  const { repeat = options.repeat, concurrency = options.concurrency } = flags;
  // A later command that goes on with one of these runs tells the user to name this file.
  const marked = cases.map((example) => ({ ...example, meta: { ...example?.meta, evalFile: resolve(file) } }));
  return { ...options, ...models, cases: marked, repeat, concurrency };
}

/** A path, from the folder of the cases' file, or else the content itself. */
type SavedAttachment = string | { name: string; mediaType?: string; text?: string; base64?: string };

/** One case or a list, as the visualizer saves them. */
async function casesIn(path: string): Promise<EvalCase[]> {
  const text = await readText(path);
  const { openAttachment } = await import('loopchart/node');
  async function open(saved: SavedAttachment): Promise<Attachment> {
    if (typeof saved === 'string') return openAttachment(resolve(dirname(path), saved));
    const content = new Blob([saved.text ?? Buffer.from(saved.base64 as string, 'base64')]);
    return { name: saved.name, mediaType: saved.mediaType, open: () => content.stream() };
  }
  try {
    const cases: (Omit<EvalCase, 'attachments'> & { attachments?: SavedAttachment[] })[] = [JSON.parse(text)].flat();
    return await Promise.all(
      cases.map(async ({ attachments, ...rest }) => ({
        ...rest,
        attachments: attachments && (await Promise.all(attachments.map(open))),
      })),
    );
  } catch (cause) {
    throw new UsageError(`Cannot read the cases in ${path}: ${toFailure(cause).message}`, { cause });
  }
}

function floorsOf(text: string, scorers: readonly string[]): Floor[] {
  const [, scorer, least] = /^(?:(.+)=)?(-?\d*\.?\d+)$/.exec(text) ?? [];
  if (least === undefined) throw new UsageError(`--min takes a number, or scorer=number, and not "${text}".`);
  if (scorer !== undefined && !scorers.includes(scorer))
    throw new UsageError(`--min names "${scorer}", which is no scorer. Use one of: ${scorers.join(', ')}.`);
  return (scorer === undefined ? scorers : [scorer]).map((name) => ({ scorer: name, least: Number(least) }));
}

const figure = (score: number): string => score.toFixed(2);

function tableOf({ rows, variants }: EvalReport): string {
  const scorers = Object.keys(rows[0]?.scores ?? {});
  const lines = Object.entries(variants).map(([name, { scores, usage, ms, runs, errors }]) => [
    oneLine(name),
    ...scorers.map((scorer) => figure(scores[scorer] ?? 0)),
    String(runs),
    String(errors),
    Math.round(usage.input + usage.output).toLocaleString('en'),
    usage.usd === undefined ? '-' : `${usage.unpriced ? '≥ ' : ''}$${usage.usd.toPrecision(3)}`,
    duration(ms),
  ]);
  return table([
    ['variant', ...scorers.map((name) => oneLine(name)), 'runs', 'errors', 'tokens', 'cost', 'time'],
    ...lines,
  ]);
}
