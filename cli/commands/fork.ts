import type { ForkOptions } from 'loopchart';
import { isJsonObject } from '../../machines/json.js';
import { UsageError } from '../exit.js';
import type { ContinueFlags } from '../flags.js';
import { Archive } from '../runs/archive.js';
import { follow } from '../runs/follow.js';
import { recall } from '../runs/recall.js';
import { readSecrets } from '../runs/secrets.js';
import { readSource } from '../runs/stored.js';

interface ForkFlags extends ContinueFlags {
  readonly turn: number;
  readonly child?: string;
  readonly vars?: unknown;
  readonly reply?: string;
  readonly instruction?: string;
  readonly effects?: ForkOptions['effects'];
  readonly secrets?: string;
}

export async function fork(source: string, flags: ForkFlags): Promise<void> {
  const { turn, child, vars, reply, instruction, effects } = flags;
  if (vars !== undefined && !isJsonObject(vars))
    throw new UsageError(`--vars takes a JSON object, such as '{"count": 0}'.`);
  const archive = new Archive(flags.store);
  const { stored, imported } = await readSource(source, archive);
  const config = await recall(stored, flags, { imported });
  const secrets = await readSecrets(flags.secrets);
  const point: ForkOptions = {
    turn,
    runId: child && `${stored.summary.id}.${child}`,
    vars,
    reply,
    instruction,
    effects,
    secrets,
  };
  await follow({
    config,
    archive,
    flags,
    start: ({ runtime, loop, meta }) => runtime.fork(loop, stored, { ...point, meta: meta() }),
  });
}
