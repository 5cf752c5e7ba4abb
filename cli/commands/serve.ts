import { createHash, randomBytes, timingSafeEqual } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createRuntime, type Runtime, type Store } from 'loopchart';
import { nodeListener } from 'loopchart/node';
import { createHandler } from 'loopchart/server';
import { sleep } from '../../src/define/abort.js';
import { UsageError } from '../exit.js';
import type { BuildFlags, StoreFlags } from '../flags.js';
import { interruption } from '../interruption.js';
import { type Built, buildLoop } from '../loops/build-loop.js';
import { anchored } from '../loops/find-loop.js';
import { Archive } from '../runs/archive.js';
import { chosen } from '../runs/build-config.js';
import { environment, modelsOf, withEnvironment } from '../runs/models.js';
import { print, printError } from '../terminal/output.js';
import { screen } from '../terminal/screen.js';

interface ServeFlags extends BuildFlags, StoreFlags {
  readonly port?: number;
  readonly options?: unknown;
}

const RECOVER_EVERY_MS = 5_000;

export async function serve(
  targets: readonly string[],
  { store: place, port = 0, options, ...flags }: ServeFlags,
): Promise<void> {
  const configs = targets.map((target) =>
    withEnvironment({ ...chosen(flags), loop: anchored(target), cwd: process.cwd() }),
  );
  const models = await modelsOf(configs[0] as (typeof configs)[number]);
  const built: Built[] = [];
  const server = createServer();
  try {
    for (const config of configs) built.push(await buildLoop(config));
    const loops = built.map(({ loop }) => loop);
    const names = loops.map(({ name }) => name);
    const optionsByLoop = new Map<string, object>(Object.entries(Object(options)));
    const stray = [...optionsByLoop.keys()].find((name) => !names.includes(name));
    if (stray) throw new UsageError(`--options is keyed by a loop's name, and "${stray}" is not among the loops.`);
    if (new Set(names).size < names.length) throw new UsageError('Two of the loops have the same name.');

    const runtime = createRuntime({ ...models.options, ...(await openStore(place)) });
    const token = environment('LOOPCHART_TOKEN') ?? randomBytes(18).toString('hex');
    const handle = createHandler({
      runtime,
      loops,
      authenticate: (request) => (hasToken(request, token) ? { id: 'local' } : undefined),
      mayApprove: () => true,
      runOptions: ({ loop }) => ({ options: optionsByLoop.get(loop) }),
      // Whoever has the token started this server, and is trying their own loop.
      expose: { output: true, errors: true },
      onError: printError,
    });
    // A store that can't be used stops the command here.
    await runtime.recover(loops, { onError: printError });
    await once(server.on('request', nodeListener(handle)).listen(port, '127.0.0.1'), 'listening');
    const signal = interruption();
    print(`http://127.0.0.1:${(server.address() as AddressInfo).port}/?token=${encodeURIComponent(token)}`);
    screen.line(
      `Serving ${names.join(', ')} with ${models.label ?? 'no LLM'}. Send the token as "Authorization: Bearer", or as ?token=.`,
    );
    await keepRecovering(runtime, loops, signal);
    screen.line('Letting the work at hand finish. Interrupt again to quit at once.');
    await runtime.drain();
  } finally {
    server.close().closeAllConnections();
    await Promise.all(built.map(({ close }) => close()));
  }
}

async function openStore(place: string | undefined): Promise<{ store: Store; artifacts?: string }> {
  if (place && /^postgres(ql)?:/.test(place))
    return { store: (await import('loopchart/postgres')).postgresStore(place) };
  const archive = new Archive(place);
  return { store: await archive.open(), artifacts: archive.artifacts };
}

async function keepRecovering(runtime: Runtime, loops: readonly Built['loop'][], signal: AbortSignal): Promise<void> {
  const reported = new Set<string>();
  const onError = (error: unknown, { id }: { id: string }): void => {
    if (!reported.has(id)) printError(error);
    reported.add(id);
  };
  for (await sleep(RECOVER_EVERY_MS, signal); !signal.aborted; await sleep(RECOVER_EVERY_MS, signal))
    await runtime.recover(loops, { onError }).catch(printError);
}

function hasToken({ headers, url }: Request, token: string): boolean {
  const given =
    headers.get('authorization')?.replace(/^Bearer\s+/i, '') ?? new URL(url).searchParams.get('token') ?? '';
  const hashOf = (text: string): Buffer => createHash('sha256').update(text).digest();
  return timingSafeEqual(hashOf(given), hashOf(token));
}
