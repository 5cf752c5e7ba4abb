import { replay } from 'loopchart';
import { EXIT } from '../exit.js';
import type { BuildFlags, JsonFlag, StoreFlags } from '../flags.js';
import { announce } from '../loops/announce.js';
import { buildLoop } from '../loops/build-loop.js';
import { Archive } from '../runs/archive.js';
import { recallForReplay } from '../runs/recall.js';
import { readSecrets } from '../runs/secrets.js';
import { readSource } from '../runs/stored.js';
import { print, printJson } from '../terminal/output.js';
import { inert } from '../terminal/text.js';

interface ReplayFlags extends BuildFlags, StoreFlags, JsonFlag {
  readonly rerun?: true | string[];
  readonly secrets?: string;
}

export async function replayCommand(source: string, flags: ReplayFlags): Promise<void> {
  const { rerun, json, store } = flags;
  const { stored, imported } = await readSource(source, new Archive(store));
  const config = await recallForReplay(stored, flags, { imported, reruns: rerun !== undefined });
  const { loop, close } = await buildLoop(config);
  try {
    announce(loop.name, config, 'no LLM', `replay of ${stored.summary.id}`);
    const report = await replay(loop, stored, { rerun, secrets: await readSecrets(flags.secrets) });
    if (json) printJson(report);
    else print(inert(report.text));
    process.exitCode = report.ok ? EXIT.ok : EXIT.failed;
  } finally {
    await close();
  }
}
