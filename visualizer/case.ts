// A run as a case for `loopchart eval`: what it was given, with its answer as the one expected.

import type { Json } from '../machines/json.js';
import type { LoopContext } from '../machines/loop/context.js';
import { secretsOf } from '../src/store/mask-run.js';
import { checkpointsOf, standingOf } from '../src/store/steps.js';
import type { StoredRun } from '../src/store/store.js';

type Redact = (text: string) => string;

/**
 * `earlier` has the last context of each run before this one in its thread. `redact` is the loop's, if this process has the
 * loop. Without it, only the messages that the same loop took are known to have passed it, so the others are left out.
 */
export function writeCase(run: StoredRun, earlier: readonly LoopContext[] = [], redact?: Redact): string {
  const { id, loop, meta } = run.summary;
  const [first] = checkpointsOf(run.steps);
  const [last] = standingOf(run.steps);
  if (!first || !last) throw new RangeError(`The run "${id}" has not begun.`);
  const { input, givenVars = [] } = first.context.run;
  const { outcome, background } = last.context;

  const secrets = secretsOf(run);
  for (const context of earlier) {
    secrets.learnInput(context.run).learn(context);
    if (redact) secrets.learnSaid(context.run.input, redact(context.run.input));
  }
  // A message that an input guard refused was not shown to this run either.
  const heard = earlier.filter(({ refused }) => refused !== 0);
  const kept = heard.filter((context) => redact || context.run.loop === loop);
  const parts = {
    options: first.context.options,
    // A fork's first step is in mid-run.
    vars: meta?.forkOf ? {} : Object.fromEntries(givenVars.map((name) => [name, first.context.vars[name]])),
    attachments: background.attachments?.map(({ ref, name }) => ref ?? name) ?? [],
    history: kept.flatMap(({ run: { input: said, redactedInput = said }, outcome: ending }) => [
      { role: 'user', text: redactedInput },
      ...(ending?.answer ? [{ role: 'assistant', text: ending.answer }] : []),
    ]),
  };
  const given = Object.entries(parts).filter(([, part]) => Object.keys(part).length > 0);
  // Under the key `output`, a field named as a secret is masked as one.
  const { output: expected } = secrets.mask({ output: outcome?.output ?? outcome?.answer });
  const masked = { input: secrets.mask(input), expected, ...secrets.mask(Object.fromEntries(given)) };
  const note = kept.length < heard.length ? ' (without the earlier messages that other loops took)' : '';
  const saved = { name: `${loop}-${id}${note}`, ...(redact ? (redactAll(masked as Json, redact) as object) : masked) };
  return `${JSON.stringify(saved, null, 2)}\n`;
}

function redactAll(value: Json, redact: Redact): Json {
  if (typeof value === 'string') return redact(value);
  if (typeof value === 'number') return redact(String(value)) === String(value) ? value : redact(String(value));
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => redactAll(item, redact));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [redact(key), redactAll(item as Json, redact)]));
}
