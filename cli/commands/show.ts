import type { StoredRun } from 'loopchart';
import { learnRunSecrets, maskRun } from '../../src/store/mask-run.js';
import { readStanding } from '../../src/store/steps.js';
import { UsageError } from '../exit.js';
import type { JsonFlag, StoreFlags } from '../flags.js';
import { Archive } from '../runs/archive.js';
import { buildConfigOf } from '../runs/build-config.js';
import { describeWaits } from '../runs/report.js';
import { countCalls, openWaits, readSource, storedResult } from '../runs/stored.js';
import { drawSources } from '../terminal/message.js';
import { Narrator } from '../terminal/narrator.js';
import { answerOf, duration, endingOf, TONES } from '../terminal/outcome.js';
import { print, printJson } from '../terminal/output.js';
import { painterFor } from '../terminal/style.js';
import { table } from '../terminal/table.js';
import { localTime, oneLine, shellCommand } from '../terminal/text.js';
import { showThread } from './show-thread.js';

const MAX_INPUT_CHARS = 1_000;

export async function show(
  source: string | undefined,
  { store, json, thread }: StoreFlags & JsonFlag & { readonly thread?: string },
): Promise<void> {
  const archive = new Archive(store);
  if (source === undefined && thread !== undefined) return showThread(thread, archive, json);
  if (source === undefined || thread !== undefined) throw new UsageError("Give either a run's id or --thread <name>.");
  const { stored: whole, imported } = await readSource(source, archive);
  const secrets = learnRunSecrets(whole);
  const stored = maskRun(whole, secrets);
  const { summary, steps } = stored;
  const status = imported ? summary.status : await archive.standingOf(summary);
  const result = storedResult(stored);
  // An approval is shown as it will run.
  const waits = secrets.maskRedacted(openWaits(whole));
  const context = readStanding(steps)[0]?.context;
  const input = context?.run.input ?? summary.input;
  if (json) return printJson({ ...summary, input, vars: context?.vars, ...result, status, waits });

  const paint = painterFor(process.stdout);
  const narrator = new Narrator(paint, () => process.stdout.columns || 120);
  const facts = Object.entries(factsOf(stored, input)).flatMap(([name, value]) =>
    value ? [[paint('dim', name), oneLine(value)]] : [],
  );
  const again = ['--store', archive.path];
  const sections = [
    table([[paint('dim', 'Status'), paint(TONES[status], oneLine(status))], ...facts]),
    steps.flatMap(({ events }) => events.flatMap((event) => narrator.tell(event))).join('\n'),
    result && answerOf(result)?.trimEnd(),
    drawSources(result?.sources, paint).join('\n'),
    result &&
      endingOf(
        { ...result, calls: countCalls(stored) },
        paint,
        [duration(summary.updatedAt - summary.startedAt)],
        answerOf(result),
      ),
    !imported && describeWaits(summary.id, waits, again, paint),
    status === 'interrupted' &&
      `To go on: ${paint('cyan', shellCommand(['loopchart', 'resume', summary.id, ...again]))}`,
  ];
  print(sections.filter(Boolean).join('\n\n'));
}

function factsOf({ summary, steps }: StoredRun, input: string): Record<string, string | undefined> {
  const { loop, provider, model, speedModel, qualityModel, baseUrl, environmentUrl, mcp, skills } =
    buildConfigOf(summary).config;
  const { options = {}, background } = readStanding(steps)[0]?.context ?? {};
  const { runId, turn } = Object(summary.meta?.forkOf);
  return {
    Run: summary.id,
    Loop: loop === summary.loop ? loop : `${summary.loop} (${loop})`,
    Started: localTime(summary.startedAt),
    'Fork of': runId && `${runId}, at turn ${turn}`,
    Thread: summary.thread,
    Model: [...new Set([model, qualityModel, speedModel])].filter(Boolean).join(', '),
    Provider: provider,
    Server: baseUrl ?? environmentUrl,
    Tools: mcp,
    Skills: skills,
    Options: Object.keys(options).length > 0 ? JSON.stringify(options) : undefined,
    Files: background?.attachments?.map(({ name }) => name).join(', '),
    Input: oneLine(input, MAX_INPUT_CHARS),
  };
}
