import { Help } from 'commander';
import { localize } from 'loopchart';
import { shippedLoops } from 'loopchart/loops';
import type { JsonFlag } from '../flags.js';
import { print, printJson } from '../terminal/output.js';
import { screen } from '../terminal/screen.js';
import { painterFor } from '../terminal/style.js';
import { table } from '../terminal/table.js';

export function list({ json }: JsonFlag): void {
  const { locale } = new Intl.DateTimeFormat().resolvedOptions();
  const loops = shippedLoops
    .filter(({ hidden }) => !hidden)
    .map(({ name, title, description, usage, optionsSchema, config }) => ({
      name,
      title: localize(title, locale),
      description: localize(description, locale),
      usage,
      options: optionsSchema,
      needsModel: !config.offlineModel,
    }));
  if (json) {
    printJson(loops);
    return;
  }
  const paint = painterFor(process.stdout);
  const room =
    (process.stdout.columns || Number.POSITIVE_INFINITY) - Math.max(...loops.map(({ name }) => name.length)) - 2;
  const rows = loops.flatMap(({ name, description }) =>
    new Help()
      .boxWrap(description, room)
      .split('\n')
      .map((line, index) => [index === 0 ? paint('cyan', name) : '', line]),
  );
  print(table(rows));
  if (process.stdout.isTTY) screen.line(screen.paint('dim', "\nloopchart run <name> --help shows a loop's options."));
}
