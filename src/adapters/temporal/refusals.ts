import { checkConfig, DefinitionError, type Rule } from '../../define/checks.js';

/** The advice to give for each option that a Temporal client or worker refuses. */
const INSTEAD: Readonly<Record<string, string>> = {
  deps: 'Give it to loopWorker, since it may not enter a history.',
  attachments: 'Give them to loopWorker, or to a run in a thread.',
  model: 'Give it to loopWorker.',
  models: 'Give them to loopWorker.',
  guards: 'Give them to loopWorker.',
  memory: 'Give it to loopWorker.',
  artifacts: 'Give it to loopWorker.',
  history: 'Use a thread.',
  signal: 'Call run.cancel().',
  watch: 'Follow run.events$.',
  inspect: 'Follow run.events$.',
  debug: 'Follow run.events$.',
};

export function checkOptions(
  owner: string,
  options: object,
  rules: Readonly<Record<string, Rule>>,
  required?: readonly string[],
): void {
  const refused = Object.keys(options).find((key) => Object.hasOwn(INSTEAD, key) && !Object.hasOwn(rules, key));
  if (refused) throw new DefinitionError(`${owner} takes no "${refused}". ${INSTEAD[refused]}`);
  checkConfig(owner, options, rules, required);
}

/** The most that a client may send. It is under Temporal's limit of 2 MB, to leave room for a codec. */
const MAX_SENT_BYTES = 1_500_000;

export function checkSize(what: string, value: unknown): void {
  const bytes = Buffer.byteLength(JSON.stringify(value));
  if (bytes > MAX_SENT_BYTES)
    throw new RangeError(
      `${what}: ${(bytes / 1e6).toFixed(1)} MB, where a client may send ${MAX_SENT_BYTES / 1e6} MB. Send a reference, and have the worker's "attachments" or "deps" read it.`,
    );
}
