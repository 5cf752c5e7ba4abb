// Masks the secrets in a stored run, so that it can be printed or shared.
import type { LoopContext, MaskedSpan } from '../../machines/loop/context.js';
import type { RunEvent, RunEventOf } from '../define/events.js';
import { RunSecrets } from '../define/secrets/run-secrets.js';
import { diff } from './delta.js';
import { readCheckpoints } from './steps.js';
import type { Step, StoredRun } from './store.js';
import { applyMaskedSpans } from './thread/masked-spans.js';

export function learnRunSecrets({ summary, steps, earlier }: StoredRun): RunSecrets {
  const secrets = new RunSecrets().learn(earlier);
  const spans = new Set<readonly MaskedSpan[]>();
  let conversation = earlier;
  for (const { context } of readCheckpoints(steps)) {
    secrets.learnInput(context.run).learn(context);
    conversation ??= context.background.earlier;
    // Masking a run shifts its texts, so that the spans no longer fit.
    if (context.background.masked && !summary.masked) spans.add(context.background.masked);
  }
  for (const ofRun of spans)
    for (const [stored, shown] of applyMaskedSpans(conversation ?? [], ofRun)) secrets.learnSaid(stored, shown);
  for (const { events } of steps) {
    for (const event of events) if (event.type === 'steer') secrets.learnSaid(event.text);
    secrets.learn(events);
  }
  return secrets;
}

/**
 * Returns the run with `[hidden-1]` and so on in place of its secrets, and with `summary.masked` set. A run with no
 * secrets is returned unmarked.
 */
export function maskRun(whole: StoredRun, known?: RunSecrets): StoredRun {
  if (whole.summary.masked) return whole;
  const secrets = known ?? learnRunSecrets(whole);
  // A store of the user's own may give the thread's secrets with its other entries.
  const hasKept = whole.earlier?.some(({ kind }) => kind === 'secrets');
  const stored = hasKept ? { ...whole, earlier: whole.earlier?.filter(({ kind }) => kind !== 'secrets') } : whole;
  const last = new Map<string, LoopContext>();
  const joined = joinStreamsWithSecrets(stored.steps, secrets);
  const steps: Step[] = [];
  // A delta refers to positions in the earlier text, which masking shifts, so each delta is made again from the masked
  // contexts.
  for (const checkpoint of readCheckpoints(stored.steps)) {
    const step = stored.steps[steps.length] as Step;
    const context = secrets.mask(checkpoint.context);
    const events = secrets.mask(step.events.map((event) => joined.get(event) ?? event));
    steps.push({
      ...step,
      ...(checkpoint.point && { point: checkpoint.point }),
      delta: diff(last.get(step.runId), context),
      events,
    });
    last.set(step.runId, context);
  }
  // The summary's input may have been cut inside a secret, so it is cut again from the masked input.
  const { run } = last.get(stored.summary.id) as LoopContext;
  const summary = secrets.mask({ ...stored.summary, input: '' });
  const earlier = stored.earlier && { earlier: secrets.mask(stored.earlier) };
  if (!secrets.hasMasked) return stored;
  const input = (run.redactedInput ?? run.input).slice(0, stored.summary.input.length);
  return { ...stored, ...earlier, summary: { ...summary, input, masked: true }, steps };
}

/**
 * Finds the streams that hold a secret, which may span several deltas. Returns replacement events that put all the text
 * in the first delta.
 */
function joinStreamsWithSecrets(steps: readonly Step[], secrets: RunSecrets): Map<RunEvent, RunEvent> {
  const streams = new Map<string, RunEventOf<'stream.delta'>[]>();
  for (const event of steps.flatMap(({ events }) => events)) {
    if (event.type !== 'stream.delta') continue;
    const deltas = streams.get(event.streamId) ?? [];
    streams.set(event.streamId, deltas);
    deltas.push(event);
  }
  const joined = new Map<RunEvent, RunEvent>();
  for (const deltas of streams.values()) {
    const text = deltas.map((delta) => delta.text).join('');
    if (deltas.length === 1 || secrets.mask(text) === text) continue;
    for (const [index, delta] of deltas.entries()) joined.set(delta, { ...delta, text: index === 0 ? text : '' });
  }
  return joined;
}
