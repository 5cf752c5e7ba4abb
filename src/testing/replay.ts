import { readFile } from 'node:fs/promises';
import type { AnyLoop } from '../define/context.js';
import { type ReplayOptions, replay } from '../run/replay/replay.js';
import type { ReplayReport } from '../run/replay/report.js';
import { parseRun } from '../store/export.js';
import type { StoredRun } from '../store/store.js';

/** Replays an exported file, or a stored run, and throws with the report if a step differs. */
export async function assertReplays<Deps>(
  loop: AnyLoop<unknown, Deps, unknown>,
  recording: string | URL | StoredRun,
  options?: ReplayOptions<NoInfer<Deps>>,
): Promise<ReplayReport> {
  const isFile = typeof recording === 'string' || recording instanceof URL;
  const report = await replay(loop, isFile ? parseRun(await readFile(recording, 'utf8')) : recording, options);
  if (!report.ok) throw Object.assign(new Error(report.text), { name: 'ReplayError', report });
  return report;
}
