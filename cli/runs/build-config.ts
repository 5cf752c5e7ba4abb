// What a run is built from. It is kept in the run's `meta`, so that any later command can build the same again.
import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import type { JsonObject, RunSummary } from 'loopchart';
import * as v from 'valibot';
import { type BuildFlags, PROTOCOLS } from '../flags.js';
import { anchored } from '../loops/find-loop.js';

/** Stored runs hold the signature under this name. */
const SIGNATURE_KEY = 'seal';

const text = v.optional(v.string());
const count = v.optional(v.number());

const schema = v.object({
  /** A shipped loop's name, or a module's path. */
  loop: v.string(),
  cwd: text,
  maxIterations: count,
  mcp: text,
  skills: text,
  model: text,
  speedModel: text,
  qualityModel: text,
  baseUrl: text,
  /** `OPENAI_BASE_URL`, for a later shell that has none. */
  environmentUrl: text,
  hadKey: v.optional(v.boolean()),
  protocol: v.optional(v.picklist(PROTOCOLS)),
  contextTokens: count,
  /** The id under which the run's piped input is kept. Forks share it. */
  inputs: text,
  provider: text,
  price: text,
});

export type BuildConfig = v.InferOutput<typeof schema>;

const FLAGS = {
  loop: '--loop',
  mcp: '--mcp',
  skills: '--skills',
  provider: '--provider',
  model: '--model',
  speedModel: '--speed-model',
  qualityModel: '--quality-model',
  baseUrl: '--base-url',
  protocol: '--protocol',
  contextTokens: '--context-tokens',
  price: '--price',
} satisfies Record<keyof BuildFlags, string>;

/** The flags that were given, with paths made absolute. */
export function chosen(flags: BuildFlags): BuildFlags {
  const { loop, mcp, skills } = flags;
  const all = { ...flags, loop: loop && anchored(loop), mcp: mcp && resolve(mcp), skills: skills && resolve(skills) };
  return Object.fromEntries(Object.entries(all).filter(([key, value]) => key in FLAGS && value !== undefined));
}

export function asArguments(flags: BuildFlags): string[] {
  return Object.entries(FLAGS).flatMap(([key, flag]) => {
    const value = flags[key as keyof BuildFlags];
    return value === undefined ? [] : [flag, String(value)];
  });
}

/** Always in the schema's order, whatever a store did to it. */
export function serialized(config: BuildConfig): string {
  return JSON.stringify(v.parse(schema, config));
}

export function metaOf(config: BuildConfig, signature: string | undefined): JsonObject {
  return { cli: { ...JSON.parse(serialized(config)), ...(signature && { [SIGNATURE_KEY]: signature }) } };
}

/** A run that a program recorded has no config, but it does have a loop's name. */
export function buildConfigOf({ meta, loop }: RunSummary): { config: BuildConfig; signature: unknown } {
  const parsed = v.safeParse(schema, meta?.cli);
  return parsed.success
    ? { config: parsed.output, signature: Object(meta?.cli)[SIGNATURE_KEY] }
    : { config: { loop }, signature: undefined };
}

/** Relative paths in a run's options, its tools' commands and its code all mean the folder that it started in. */
export function enterFolder({ cwd }: BuildConfig): void {
  if (cwd && existsSync(cwd)) process.chdir(cwd);
}
