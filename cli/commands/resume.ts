import { learnRunSecrets } from '../../src/store/mask-run.js';
import type { ContinueFlags } from '../flags.js';
import { Archive } from '../runs/archive.js';
import { asArguments, chosen } from '../runs/build-config.js';
import { follow } from '../runs/follow.js';
import { recall } from '../runs/recall.js';
import { reportResult } from '../runs/report.js';
import { printable } from '../runs/secrets.js';
import { countCalls, storedResult } from '../runs/stored.js';

export async function resume(prefix: string, flags: ContinueFlags): Promise<void> {
  const archive = new Archive(flags.store);
  const stored = await archive.read(prefix);
  const result = storedResult(stored);
  if (result)
    return reportResult(
      printable(result, learnRunSecrets(stored)),
      flags,
      ['it had already ended'],
      countCalls(stored),
    );
  const config = await recall(stored, flags);
  const unrecorded = asArguments(chosen(flags));
  await follow({
    config,
    archive,
    flags,
    unrecorded,
    earlierCalls: countCalls(stored),
    start: ({ runtime, loop }) => runtime.resume(loop, stored.summary.id),
  });
}
