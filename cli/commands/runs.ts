import { RunSecrets } from '../../src/define/secrets/run-secrets.js';
import type { JsonFlag, StoreFlags } from '../flags.js';
import { Archive } from '../runs/archive.js';
import { TONES } from '../terminal/outcome.js';
import { print, printJson } from '../terminal/output.js';
import { screen } from '../terminal/screen.js';
import { painterFor } from '../terminal/style.js';
import { table } from '../terminal/table.js';
import { localTime, oneLine } from '../terminal/text.js';

const INPUT_CHARS = 50;

export async function runs({
  store,
  json,
  thread,
  limit,
}: StoreFlags & JsonFlag & { thread?: string; limit: number }): Promise<void> {
  const archive = new Archive(store);
  const listed = await archive.list({ thread, limit: limit + 1 });
  if (listed.splice(limit).length > 0) screen.line(`These are the latest ${limit}. --limit lists more.`);
  const summaries = await Promise.all(
    listed.map(async (summary) => ({
      ...new RunSecrets().learnSaid(summary.input).learn(summary).mask(summary),
      status: await archive.standingOf(summary),
    })),
  );
  if (json) return printJson(summaries);
  if (summaries.length === 0)
    return screen.line(oneLine(`There are no ${thread ? 'such ' : ''}runs in ${archive.path}.`));
  const paint = painterFor(process.stdout);
  const rows = summaries.map(({ id, loop, status, iterations, startedAt, input, damage }) => [
    oneLine(id),
    oneLine(loop),
    paint(TONES[status], oneLine(status)),
    oneLine(String(iterations)),
    damage ? '' : localTime(startedAt),
    damage ? paint('red', 'This run is damaged.') : oneLine(input, INPUT_CHARS),
  ]);
  print(table([['ID', 'LOOP', 'STATUS', 'TURNS', 'STARTED', 'INPUT'].map((name) => paint('dim', name)), ...rows]));
}
