// A stored run as one JSON file.
import * as v from 'valibot';
import { POINTS, STAGES } from '../../machines/loop/position.js';
import { toFailure } from '../define/json/failure.js';
import { checkSize } from './check-size.js';
import { maskRun } from './mask-run.js';
import { summarizeWaits } from './recorder.js';
import { readCheckpoints, readStanding } from './steps.js';
import { FORMAT_VERSION, newerFormat, type StoredRun, StoreError } from './store.js';
import { buildThreadView } from './thread/view.js';

const FORMAT = 'loopchart-run';
const STATUSES = ['completed', 'failed', 'cancelled'] as const;

/**
 * Writes a stored run and its children as versioned JSON, for `parseRun`, the visualizer or a test. Each step has a
 * line to itself, so that two exports can be compared. Of an attached file, it has only the name and the hash.
 *
 * Secrets are replaced by `[hidden-1]`, `[hidden-2]` and so on. A secret from the input is hidden wherever it appears.
 * In options, vars, params and results, a value is hidden if it has a secret's shape, is under a key such as `apiKey`
 * or `password`, or is in a list or object named `secrets` or `credentials`.
 *
 * Debug files, saved visualizer pages and the output of the `loopchart` commands are masked in the same way. A printed
 * answer or approval loses only what `redact` took out, since its reader needs the rest.
 */
export function exportRun(stored: StoredRun): string {
  const { summary, steps, earlier } = maskRun(stored);
  const head = `"format":"${FORMAT}","version":${FORMAT_VERSION},"summary":${JSON.stringify(summary)}`;
  const list = (items: readonly object[]): string => `[\n${items.map((item) => JSON.stringify(item)).join(',\n')}\n]`;
  return `{${head},${earlier ? `"earlier":${list(earlier)},` : ''}"steps":${list(steps)}}\n`;
}

/**
 * Reads what `exportRun` wrote. Throws a `StoreError` that says what is wrong with any other text. The text may take up
 * to a fifth of the heap and 500 MB, and may be nested 500 levels deep.
 */
export function parseRun(text: string): StoredRun {
  checkSize(text);
  const file = parseJson(text);
  if (file.format !== FORMAT || typeof file.version !== 'number')
    throw new StoreError(`This is not an exported run: it lacks "format": "${FORMAT}" and a "version".`);
  if (file.version > FORMAT_VERSION) throw newerFormat('The exported run', file.version);
  const { run, context } = buildExportSchemas();
  check(run, file, '');
  const { summary, steps, earlier } = file as unknown as StoredRun;
  if (steps[0]?.runId !== summary.id) throw damaged(`it doesn't start with a step of the run "${summary.id}"`);
  let index = 0;
  try {
    for (const checkpoint of readCheckpoints(steps)) {
      check(context, checkpoint.context, `steps.${index}'s context.`);
      const states = [...STAGES, ...STATUSES, ...checkpoint.context.run.guards.map(({ name }) => name)];
      check(v.picklist(states), checkpoint.phase, `steps.${index++}.phase`);
    }
  } catch (thrown) {
    throw thrown instanceof StoreError ? thrown : damaged(`steps.${index}: ${toFailure(thrown).message}`);
  }
  try {
    buildThreadView(earlier ?? []);
  } catch (thrown) {
    throw damaged(`earlier: ${toFailure(thrown).message}`);
  }
  // A summary of format 1 names no waits.
  const waits = file.version === 1 && summarizeWaits(readStanding(steps));
  return { summary: { ...summary, ...waits }, steps, ...(earlier && { earlier }) };
}

function parseJson(text: string): Record<string, unknown> {
  try {
    return Object(JSON.parse(text.replace(/^\uFEFF/, '')));
  } catch (thrown) {
    throw new StoreError(`This is not an exported run, or it is cut off: ${toFailure(thrown).message}`);
  }
}

function damaged(what: string): StoreError {
  return new StoreError(`The exported run is damaged: ${what}`);
}

function check(schema: v.GenericSchema, value: unknown, place: string): void {
  const [issue] = v.safeParse(schema, value, { abortEarly: true }).issues ?? [];
  if (issue) throw damaged(`${place}${v.getDotPath(issue) ?? ''}: ${issue.message}`);
}

function buildExportSchemas(): { run: v.GenericSchema; context: v.GenericSchema } {
  const [text, number, object] = [v.string(), v.number(), v.object({})];
  const list = v.custom(Array.isArray, 'Expected a list');
  const path = v.array(v.union([text, number]));
  const change = v.union(
    [
      v.strictTuple([v.literal('set'), path, v.nonOptional(v.unknown())]),
      v.strictTuple([v.literal('delete'), path]),
      v.strictTuple([v.literal('append'), path, text]),
      v.strictTuple([v.literal('edit'), path, text, number, number, text]),
      v.strictTuple([v.literal('splice'), path, number, number, list]),
      v.strictTuple([v.literal('move'), path, v.array(v.strictTuple([text, number]))]),
    ],
    'Expected a change',
  );
  const step = v.object({
    runId: text,
    at: number,
    cause: text,
    phase: text,
    point: v.optional(v.picklist(POINTS)),
    delta: v.array(change),
    events: v.array(v.object({ type: text, seq: number, at: number, runId: text, loop: text, iteration: number })),
  });
  const summary = v.object({
    id: text,
    loop: text,
    input: text,
    status: v.picklist([...STATUSES, 'running', 'waiting']),
    iterations: number,
    startedAt: number,
    updatedAt: number,
  });
  return {
    run: v.object({
      summary,
      steps: v.array(step),
      earlier: v.optional(v.array(v.object({ kind: text, runId: text, position: number }))),
    }),
    context: v.object({
      run: v.object({
        id: text,
        loop: text,
        input: text,
        nonce: text,
        ancestors: list,
        settings: object,
        guards: v.array(
          v.object({ name: v.pipe(text, v.regex(/^(?:[\w-]{1,64}\/)?[\w-]{1,64}$/)), at: v.array(text) }),
        ),
      }),
      vars: object,
      step: number,
      iteration: number,
      meter: v.object({ usage: object }),
      background: object,
      timeline: list,
      history: list,
      children: list,
    }),
  };
}
