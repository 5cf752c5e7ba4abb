import { readFile } from 'node:fs/promises';
import type { AnyLoop } from '../define/context.js';
import { type ReplayOptions, replay } from '../run/replay/replay.js';
import type { ReplayReport } from '../run/replay/report.js';
import { parseRun } from '../store/export.js';
import type { StoredRun } from '../store/store.js';

/**
 * Replays a recorded run against today's loop, with no model call, and rejects if a step differs. The error's message
 * says where, and its `report` has the details. `recording` is the path of an exported file, or a stored run.
 *
 * @example
 * ```ts
 * import type { AnyLoop } from 'loopchart';
 * import { assertReplays } from 'loopchart/testing';
 *
 * declare const notes: AnyLoop;
 *
 * await assertReplays(notes, 'test/notes.json');
 * ```
 */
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
