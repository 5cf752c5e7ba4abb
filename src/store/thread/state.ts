// Where a conversation stands: each loop's last result, the open waits and the latest attachments.
import type { Json } from '../../../machines/json.js';
import type { Carried, Previous, ThreadEntry } from '../../../machines/thread.js';
import { findRefusedAtOnce } from '../../model/prompt/earlier/refused.js';

export const nothingCarried: Carried = { previous: [], paused: [], waits: [], attachments: [] };

/** `entries` must hold none that was withdrawn. */
export function stateAfter(carried: Carried, entries: readonly ThreadEntry[]): Carried {
  const previous = new Map(carried.previous.map((result) => [result.loop, result]));
  const paused = new Map(carried.paused.map((result) => [result.runId, result]));
  const waits = new Map(carried.waits.map((wait) => [wait.waitId, wait]));
  const initialized = new Set<string>();
  const refused = new Set(carried.refused);
  // Later messages would show the attachments again, and be refused for them too.
  const atOnce = findRefusedAtOnce(entries);
  let { attachments } = carried;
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
      previous.set(result.loop, merged(previous.get(result.loop), waited, result));
    if (result.status === 'waiting') paused.set(result.runId, result);
    else paused.delete(result.runId);
  }
  return {
    previous: [...previous.values()],
    paused: [...paused.values()],
    waits: [...waits.values()],
    attachments,
    ...(refused.size > 0 && { refused: [...refused] }),
  };
}

/** A run that waited mustn't undo what others did meanwhile, so only the vars that it has changed since then count. */
function merged(latest: Previous | undefined, waited: Previous | undefined, now: Previous): Previous {
  if (!latest || !waited) return now;
  const [kept, before, after] = [latest, waited, now].map(({ vars }) => new Map(Object.entries(vars))) as [
    Vars,
    Vars,
    Vars,
  ];
  for (const key of new Set([...before.keys(), ...after.keys()])) {
    if (JSON.stringify(before.get(key)) === JSON.stringify(after.get(key))) continue;
    if (after.has(key)) kept.set(key, after.get(key));
    else kept.delete(key);
  }
  return { ...(latest.runId === now.runId ? now : latest), vars: Object.fromEntries(kept) };
}

type Vars = Map<string, Json | undefined>;
