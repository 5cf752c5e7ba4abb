import { existsSync } from 'node:fs';
import type { StoredRun } from 'loopchart';
import { readStanding } from '../../src/store/steps.js';
import { UsageError } from '../exit.js';
import { type BuildFlags, OWN_PROVIDER } from '../flags.js';
import { isPath } from '../loops/find-loop.js';
import { shellCommand, visibleJson } from '../terminal/text.js';
import { asArguments, type BuildConfig, buildConfigOf, chosen } from './build-config.js';
import { environment, namesModel } from './models.js';
import { isSigned } from './signature.js';

const YOUR_MODULE = './your-loop.mjs';

/** What to go on with a stored run from: the flags, then its config, as far as that can be trusted. */
export async function recall(stored: StoredRun, flags: BuildFlags, { imported = false } = {}): Promise<BuildConfig> {
  const { config, signature } = buildConfigOf(stored.summary);
  const given = withVariant(chosen(flags), stored);
  // The signature covers the config, and not a file's steps.
  if (imported || !isSigned(config, signature)) return confirmed(stored, config, given);
  if (!given.loop && isPath(config.loop) && !existsSync(config.loop.replace(/#[^#]+$/, '')))
    throw new UsageError(`The run's loop is no longer at ${config.loop}. Say where it is with --loop.`);
  // The recorded server and its key belong to the recorded provider, and the price to the recorded model.
  const price = (given.model ?? config.model) === config.model ? config.price : undefined;
  if (given.provider && given.provider !== (config.provider ?? OWN_PROVIDER)) {
    const { baseUrl, environmentUrl, hadKey, protocol, ...rest } = config;
    return { ...rest, price, ...given };
  }
  // Without the key, the next call would fail, and end the run for good.
  if (config.hadKey && !environment('OPENAI_API_KEY') && !namesModel(given) && !given.baseUrl) {
    throw new UsageError(
      `The run ${stored.summary.id} used OPENAI_API_KEY, which is not set now. Set it, or name another --model.`,
    );
  }
  return { ...config, price, ...given, ...(given.baseUrl && { hadKey: undefined }) };
}

/** A replay calls no model, so what matters is which code it starts, and whether steps are run again. */
export async function recallForReplay(
  stored: StoredRun,
  flags: BuildFlags,
  { imported = false, reruns = false },
): Promise<BuildConfig> {
  const { config, signature } = buildConfigOf(stored.summary);
  const { loop, mcp, skills, maxIterations } = config;
  const given = withVariant(chosen(flags), stored);
  if (isSigned(config, signature) && !(imported && reruns)) return { ...config, ...given };
  const needed = { loop: reruns || isPath(loop) ? loop : undefined, mcp, skills };
  if (lacks(given, needed)) throw await untrusted(stored, needed, reruns ? liveParts(stored) : '');
  return { loop, maxIterations, ...given };
}

async function confirmed(stored: StoredRun, config: BuildConfig, given: BuildFlags): Promise<BuildConfig> {
  const { loop, mcp, skills, model, speedModel, qualityModel, protocol, contextTokens, maxIterations, inputs } = config;
  const hasModel = namesModel(given) || environment('LOOPCHART_MODEL') !== undefined;
  const models = hasModel
    ? {}
    : { provider: config.provider, model, speedModel, qualityModel, baseUrl: config.baseUrl ?? config.environmentUrl };
  const needed = { loop, mcp, skills, ...models };
  if (lacks(given, needed)) throw await untrusted(stored, needed, liveParts(stored));
  return { loop, protocol, contextTokens, maxIterations, inputs, ...given };
}

function lacks(given: BuildFlags, needed: BuildFlags): boolean {
  return Object.entries(needed).some(([key, value]) => value !== undefined && !(key in given));
}

/** Options can name a command or a folder, and attachments are read again. */
function liveParts({ steps }: StoredRun): string {
  const context = readStanding(steps)[0]?.context;
  const files = context?.background.attachments?.map(({ ref, name }) => ref ?? name) ?? [];
  const parts = [
    ...(Object.keys(context?.options ?? {}).length > 0 ? [`the options ${visibleJson(context?.options, 0)}`] : []),
    ...(files.length > 0 ? [`the files ${visibleJson(files, 0)}`] : []),
  ];
  return parts.length > 0 ? ` It has ${parts.join(' and ')}.` : '';
}

/** An eval's file has a loop for each variant, and the run says which was its own. */
function withVariant(given: BuildFlags, { summary: { meta } }: StoredRun): BuildFlags {
  const { variant } = Object(meta?.eval);
  return variant && given.loop === meta?.evalFile ? { ...given, loop: `${given.loop}#${variant}` } : given;
}

async function untrusted(stored: StoredRun, needed: BuildFlags, more = ''): Promise<UsageError> {
  const { id, loop, meta } = stored.summary;
  const lead = `The run ${id} comes from a file, another user or another program, so it can't choose the code to run or the server to call.${more}`;
  // Only the command line records where a loop is. A bare name would be taken for a shipped loop's.
  const { shippedLoops } = await import('loopchart/loops');
  const isPlaced = meta?.cli !== undefined || !needed.loop || shippedLoops.some(({ name }) => name === loop);
  const evalFile = needed.loop && typeof meta?.evalFile === 'string' ? meta.evalFile : undefined;
  const module = evalFile ?? (isPlaced ? needed.loop : YOUR_MODULE);
  const flags = shellCommand(asArguments({ ...needed, loop: module }));
  const which =
    module === YOUR_MODULE
      ? ` Put the module that exports "${loop}" in place of ${YOUR_MODULE}, and name a --model if it is to take turns.`
      : '';
  return new UsageError(`${lead}${which} If you trust it, add: ${flags}`);
}
