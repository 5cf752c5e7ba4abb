// A call's params, as they are stored between `verify` and the handler. What was approved is what runs.
import { isJsonObject, type Json, type JsonObject } from '../../../machines/json.js';
import type { VerifiedAction } from '../../../machines/loop/context.js';
import { frozenCopy, mutableCopy, toShownJson } from '../../define/json/copy.js';

type Instance = NonNullable<VerifiedAction['instances']>[number];
type Holder = Record<string | number, unknown>;

export class ChangedParamsError extends Error {
  override readonly name = 'ChangedParamsError';
}

export function serializeParams(params: unknown): Pick<VerifiedAction, 'params' | 'instances'> {
  try {
    return { params: frozenCopy(params, 'params') };
  } catch {
    return { params: frozenCopy(toShownJson(params), 'params'), instances: findInstances(params, [], []) };
  }
}

function findInstances(value: unknown, path: Instance['path'], holders: readonly unknown[]): Instance[] {
  if (value === null || value === undefined || ['string', 'boolean'].includes(typeof value) || Number.isFinite(value))
    return [];
  if (typeof value === 'bigint') return [{ path, kind: 'bigint' }];
  if (value instanceof Date && value.toJSON()) return [{ path, kind: 'date' }];
  const isPlain = Array.isArray(value) || [Object.prototype, null].includes(Object.getPrototypeOf(value));
  if (!isPlain || holders.includes(value)) return [{ path, kind: 'other' }];
  return Object.entries(value).flatMap(([key, item]) => findInstances(item, [...path, key], [...holders, value]));
}

/**
 * Rebuilds the checked params, as a copy that the handler may change. Dates and big integers come from their JSON. Any
 * other instance is parsed again, and must look as it did.
 */
export async function restoreParams(
  { params, instances = [] }: VerifiedAction,
  parse: () => Promise<unknown>,
): Promise<unknown> {
  if (params === undefined) return parse();
  const root: Holder = { params: mutableCopy(params) };
  const parsed: Holder = { params: instances.some(({ kind }) => kind === 'other') ? await parse() : undefined };
  for (const { path, kind } of instances) {
    const keys = ['params', ...path];
    const key = keys.pop() as string;
    const [holder, fresh] = [root, parsed].map((from) => keys.reduce((inner, step) => Object(inner[step]), from)) as [
      Holder,
      Holder,
    ];
    const shown = holder[key] as Json;
    if (kind === 'other' && !looksLike(toShownJson(fresh[key]), shown ?? null, path.length === 0))
      throw new ChangedParamsError(`Its schema no longer gives the ${path.join('.') || 'params'} that was checked.`);
    holder[key] = kind === 'other' ? fresh[key] : kind === 'date' ? new Date(shown as string) : BigInt(shown as string);
  }
  return root.params;
}

/**
 * Whether a value that was parsed again has the same JSON as the stored one. At the top level, the stored one may have
 * extra keys that an `approval` added.
 */
function looksLike(now: Json, shown: Json, isTop: boolean): boolean {
  const kept =
    isTop && isJsonObject(now)
      ? Object.fromEntries(Object.keys(now).map((key) => [key, (shown as JsonObject)[key]]))
      : shown;
  return JSON.stringify(now) === JSON.stringify(kept);
}
