import type { JsonObject } from '../../../machines/json.js';
import type { RunFacts, RunStart } from '../../../machines/loop/context.js';
import { hasFloor, type Settings } from '../../../machines/loop/context.js';
import type { GuardSpec } from '../../define/guard.js';
import { frozenCopy, withoutUndefined } from '../../define/json/copy.js';
import { toFailure } from '../../define/json/failure.js';
import type { LoopSpec } from '../../define/loop.js';
import { withBudget } from '../../define/settings.js';
import { lineUpGuards } from '../guards/lineup.js';

const ID_LENGTH = 14;
const LETTERS = 'abcdefghijklmnopqrstuvwxyz0123456789';

export function randomId(length: number, alphabet = LETTERS): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(length)), (byte) => alphabet[byte % alphabet.length]).join(
    '',
  );
}

export function newRunId(): string {
  return randomId(ID_LENGTH);
}

export interface RunStartRequest
  extends Pick<RunFacts, 'id' | 'input' | 'thread' | 'memoryScope' | 'meta' | 'handoff' | 'model'> {
  readonly budget?: Settings['budget'];
  /** The runtime's. */
  readonly sharedGuards?: readonly GuardSpec[];
  readonly vars?: object;
  readonly options?: object;
  readonly parent?: RunFacts;
  /** The loops from the root down to the parent. */
  readonly ancestors?: readonly LoopSpec[];
}

/**
 * Builds all that a run starts from. A run that may not start gets this too, with a `refusal`, so that it ends like any
 * other.
 */
export function buildRunStart(
  loop: LoopSpec,
  { vars, options, parent, ancestors = [], sharedGuards = [], budget, ...facts }: RunStartRequest,
): RunStart {
  const maxDepth = Math.min(loop.settings.maxDepth, parent ? parent.settings.maxDepth - 1 : Number.POSITIVE_INFINITY);
  const run: RunFacts = withoutUndefined({
    ...facts,
    loop: loop.name,
    ancestors: parent ? [...parent.ancestors, parent.loop] : [],
    parentId: parent?.id,
    isBackstage: (parent && facts.handoff && !hasFloor(parent)) || undefined,
    model: parent ? parent.model : facts.model,
    givenBudget: budget && withoutUndefined(budget),
    // Digits take half as many tokens as letters, and every marker has them.
    nonce: randomId(8, '0123456789'),
    settings: parent ? { ...loop.settings, maxDepth } : withBudget(loop.settings, budget),
    guards: lineUpGuards([...ancestors, loop], sharedGuards).map(({ ref }) => ref),
    flow: findFlowFact(loop),
    declaredVars: loop.varKinds,
    givenVars: vars && Object.keys(withoutUndefined(vars)),
  });
  try {
    if (typeof run.input !== 'string') throw new TypeError(`The input of "${loop.name}" must be a string.`);
    if (maxDepth < 0)
      throw new RangeError(
        `"${loop.name}" would start at depth ${run.ancestors.length}, past the limit. Raise "maxDepth" if that is meant.`,
      );
    const redactedInput = loop.redact(run.input);
    return {
      run: redactedInput === run.input ? run : { ...run, redactedInput: String(redactedInput) },
      vars: vars ? frozenCopy<JsonObject>({ ...loop.vars, ...withoutUndefined(vars) }, 'vars') : loop.vars,
      options: frozenCopy<JsonObject>(options ?? {}, 'options'),
    };
  } catch (thrown) {
    return { run: { ...run, input: String(run.input), refusal: toFailure(thrown) }, vars: loop.vars, options: {} };
  }
}

export function findFlowFact({ flow, hasFlows }: LoopSpec): RunFacts['flow'] {
  if (flow) return 'own';
  return hasFlows ? 'below' : undefined;
}
