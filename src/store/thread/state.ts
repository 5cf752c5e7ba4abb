// Where a conversation stands: each loop's last result, the open waits and the latest attachments.
import type { JsonObject } from '../../../machines/json.js';
import type { Carried, Previous, ThreadEntry } from '../../../machines/thread.js';
import { listFileNames } from '../../model/prompt/earlier/episodes.js';
import { findRefusedAtOnce, omitRefused } from '../../model/prompt/earlier/refused.js';
import { joinChanges, splitChanges } from '../var-changes.js';

const MAX_FILE_NAMES = 50;

export const nothingCarried: Carried = { previous: [], paused: [], waits: [], attachments: [] };

/** Applies entries to the state that a summary carried over. `entries` must hold none that was withdrawn. */
export function advanceState(carried: Carried, entries: readonly ThreadEntry[]): Carried {
  const previous = new Map(carried.previous.map((result) => [result.loop, result]));
  const paused = new Map(carried.paused.map((result) => [result.runId, result]));
  const waits = new Map(carried.waits.map((wait) => [wait.waitId, wait]));
  const initialized = new Set<string>();
  const refused = new Set(carried.refused);
  // The attachments of a message that was refused at once aren't handed on, since later messages would be refused for
  // them too.
  const atOnce = findRefusedAtOnce(entries);
  let { attachments } = carried;
  const fileNames = [...new Set([...(carried.fileNames ?? []), ...omitRefused(entries).flatMap(listFileNames)])].slice(
    -MAX_FILE_NAMES,
  );
  for (const entry of entries) {
    if (entry.kind === 'turn') for (const key of entry.refused ?? []) refused.add(key);
    if (entry.kind === 'message' && !atOnce.has(entry.runId)) attachments = entry.attachments ?? attachments;
    if (entry.kind === 'turn' && entry.nonce !== undefined) initialized.add(entry.by);
    if (entry.kind === 'wait') waits.set(entry.wait.waitId, entry.wait);
    if (entry.kind === 'wait.end') waits.delete(entry.waitId);
    if (entry.kind !== 'result') continue;
    const { result } = entry;
    const waited = paused.get(result.runId);
    if (waited || result.iterations > 0 || initialized.has(result.runId))
      previous.set(result.loop, mergeResults(previous.get(result.loop), waited, result));
    if (result.status === 'waiting') paused.set(result.runId, result);
    else paused.delete(result.runId);
  }
  return {
    previous: [...previous.values()],
    paused: [...paused.values()],
    waits: [...waits.values()],
    attachments,
    ...(fileNames.length > 0 && { fileNames }),
    ...(refused.size > 0 && { refused: [...refused] }),
  };
}

/**
 * Merges a loop's new result into its latest one. A run that waited must not undo what others did meanwhile, so only
 * what it has changed since it began to wait counts.
 */
function mergeResults(latest: Previous | undefined, waited: Previous | undefined, now: Previous): Previous {
  if (!latest || !waited) return now;
  return { ...(latest.runId === now.runId ? now : latest), vars: mergeVars(latest.vars, waited.vars, now.vars) };
}

/** Applies to `latest` what a run has changed between `waited` and `now`. */
export function mergeVars(latest: JsonObject, waited: JsonObject, now: JsonObject): JsonObject {
  // The vars are nested under one key, so that a var that the run has removed counts as a change too.
  const { changes, merges } = splitChanges({ vars: waited }, { vars: now });
  return joinChanges({ vars: latest }, changes, merges).vars as JsonObject;
}
