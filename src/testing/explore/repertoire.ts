// The calls that the model may make, in a loop and in all the loops below it.
import type { Json, JsonObject } from '../../../machines/json.js';
import type { ActionSpec } from '../../define/action.js';
import { isBuiltInRecall } from '../../define/built-in-actions.js';
import { DefinitionError } from '../../define/checks.js';
import type { LoopSpec } from '../../define/loop.js';
import { ANSWER_ACTION, ASK_ACTION } from '../../define/reserved-names.js';
import { coerceToSchema } from '../../model/reply/coerce.js';
import { serializeParams } from '../../states/work/params.js';
import type { CallMove } from './moves.js';
import type { Setup } from './options.js';

const STOCK_PARAMS = new Map<string, JsonObject>([
  [ANSWER_ACTION, { answer_payload: 'Done.' }],
  [ASK_ACTION, { question: 'Shall I go on?' }],
]);

export interface Repertoire {
  /** By name, the root first. */
  readonly loops: ReadonlyMap<string, LoopSpec>;
  /** By the loop's name. */
  readonly calls: ReadonlyMap<string, readonly CallMove[]>;
  /** Each call's params as a flow gets them, once the action's schema has read them. */
  readonly flowParams: ReadonlyMap<CallMove, Json | undefined>;
  readonly untried: readonly string[];
}

/** Throws a `DefinitionError` for an entry of `calls` that no model could get past the action's schema. */
export async function buildRepertoire(root: LoopSpec, given: Setup['calls'] = {}): Promise<Repertoire> {
  const loops = new Map([[root.name, root]]);
  for (const loop of loops.values())
    for (const [name, child] of loop.children) if (!loops.has(name)) loops.set(name, child);
  const listed = new Map(Object.entries(given));
  await checkListed(listed, [...loops.values()].flatMap(listActions));

  const calls = new Map<string, CallMove[]>();
  const flowParams = new Map<CallMove, Json | undefined>();
  const untried = new Set<string>();
  for (const loop of loops.values()) {
    const own: CallMove[] = [];
    for (const action of listActions(loop)) {
      const { name } = action;
      const candidates = listed.get(name)?.length ? listed.get(name) : [STOCK_PARAMS.get(name) ?? {}];
      for (const params of candidates ?? []) {
        const checked = await checkParams(action, params);
        if (!checked.ok) continue;
        const call = { action: name, params, ...(loop !== root && { loop: loop.name }) };
        own.push(call);
        flowParams.set(call, serializeParams(checked.value).params);
      }
      if (own.at(-1)?.action !== name) untried.add(name);
    }
    calls.set(loop.name, own);
  }
  return { loops, calls, flowParams, untried: [...untried] };
}

function listActions({ actions }: LoopSpec): ActionSpec[] {
  return [...actions.values()].filter((action) => !isBuiltInRecall(action));
}

async function checkListed(
  listed: ReadonlyMap<string, readonly JsonObject[]>,
  actions: readonly ActionSpec[],
): Promise<void> {
  for (const [name, list] of listed) {
    // Two loops may each have an action of this name.
    const named = actions.filter((action) => action.name === name);
    if (named.length === 0) {
      const names = [...new Set(actions.map((action) => action.name))].join(', ');
      throw new DefinitionError(`explore: "calls" lists "${name}", but the loop has no such action. It has: ${names}.`);
    }
    for (const params of list) {
      const results = await Promise.all(named.map((action) => checkParams(action, params)));
      const misfits = results.flatMap((result) => (result.ok ? [] : result.problem));
      if (misfits.length === named.length)
        throw new DefinitionError(
          `explore: "calls" lists ${JSON.stringify(params)} for "${name}", which doesn't fit its params: ${misfits[0]}`,
        );
    }
  }
}

function checkParams({ shape, arrange }: ActionSpec, params: JsonObject): ReturnType<ActionSpec['shape']['check']> {
  return shape.check(coerceToSchema(arrange?.(params) ?? params, shape.json));
}
