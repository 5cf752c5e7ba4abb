// A run as a case for `loopchart eval`: what it was given. Only a person can say what was expected.

import type { Json, JsonObject } from '../machines/json.js';
import type { LoopContext } from '../machines/loop/context.js';
import type { AttachmentRecord } from '../machines/thread.js';
import { toBase64 } from '../src/define/base64.js';
import { withoutUndefined } from '../src/define/json/copy.js';
import { learnRunSecrets } from '../src/store/mask-run.js';
import { readCheckpoints, readStanding } from '../src/store/steps.js';
import type { StoredRun } from '../src/store/store.js';

type Redact = (text: string) => string;

/** `answered` is the run's output, or else its answer. */
export type CaseDraft = { readonly given: JsonObject; readonly answered?: Json };

/** It has `bytes` if the case has to hold the content itself. */
export type CaseAttachment = Omit<AttachmentRecord, 'sha256'> & { readonly bytes?: Uint8Array };

/** An upload has no file. Piped input has a copy under another name, which goes when its run is removed. */
export function lacksOwnFile({ ref, name }: CaseAttachment): boolean {
  return !ref?.endsWith(name.replace(/^.*[/\\]/, ''));
}

/**
 * `earlier` has the last context of each run before this one in its thread. `redact` is the loop's, if this process has the
 * loop. Without it, only the messages that the same loop took are known to have passed it, so the others are left out.
 */
export function draftCase(
  run: StoredRun,
  earlier: readonly LoopContext[] = [],
  redact?: Redact,
  attached?: readonly CaseAttachment[],
): CaseDraft {
  const { id, loop, meta } = run.summary;
  const [first] = readCheckpoints(run.steps);
  const [last] = readStanding(run.steps);
  if (!first || !last) throw new RangeError(`The run "${id}" has not begun.`);
  const { input, givenVars = [] } = first.context.run;
  const { outcome, background } = last.context;

  const secrets = learnRunSecrets(run);
  for (const context of earlier) {
    secrets.learnInput(context.run).learn(context);
    if (redact) secrets.learnSaid(context.run.input, redact(context.run.input));
  }
  // A message that an input guard refused was not shown to this run either.
  const heard = earlier.filter(({ refused }) => refused !== 0);
  const kept = heard.filter((context) => redact || context.run.loop === loop);
  const attachments = (attached ?? background.attachments ?? []).map(saveAttachment);
  const parts = {
    options: first.context.options,
    // A fork's first step is in mid-run.
    vars: meta?.forkOf ? {} : Object.fromEntries(givenVars.map((name) => [name, first.context.vars[name]])),
    attachments: attachments.map((saved) => (typeof saved === 'string' ? saved : { ...saved, base64: undefined })),
    history: kept.flatMap(({ run: { input: said, redactedInput = said }, outcome: ending }) => [
      { role: 'user', text: redactedInput },
      ...(ending?.answer ? [{ role: 'assistant', text: ending.answer }] : []),
    ]),
  };
  const given = Object.entries(parts).filter(([, part]) => Object.keys(part).length > 0);
  // Under the key `output`, a field named as a secret is masked as one.
  const { output } = secrets.mask({ output: outcome?.output ?? outcome?.answer });
  const masked = { input: secrets.mask(input), output, ...secrets.mask(Object.fromEntries(given)) } as Json;
  const { output: answered, ...rest } = (redact ? redactAll(masked, redact) : masked) as JsonObject;
  // A mask would only damage a picture's bytes.
  const withBytes = (rest.attachments as Json[] | undefined)?.map((saved, index) => {
    const { base64 } = Object(attachments[index]);
    return base64 ? { ...(saved as JsonObject), base64 } : saved;
  });
  const note = kept.length < heard.length ? ' (without the earlier messages that other loops took)' : '';
  return { given: { name: `${loop}-${id}${note}`, ...rest, ...(withBytes && { attachments: withBytes }) }, answered };
}

function saveAttachment({ name, ref, mediaType, bytes }: CaseAttachment): string | JsonObject {
  if (!bytes) return ref ?? name;
  const text = new TextDecoder().decode(bytes);
  return withoutUndefined({ name, mediaType, ...(/[\0\ufffd]/.test(text) ? { base64: toBase64(bytes) } : { text }) });
}

function redactAll(value: Json, redact: Redact): Json {
  if (typeof value === 'string') return redact(value);
  if (typeof value === 'number') return redact(String(value)) === String(value) ? value : redact(String(value));
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => redactAll(item, redact));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [redact(key), redactAll(item as Json, redact)]));
}
