import * as v from 'valibot';

export const options = v.object({
  /** The origins that requests may go to, each an exact scheme, host and port. Without one, nothing is sent. */
  allowOrigin: v.optional(
    v.pipe(
      v.array(v.string()),
      v.description('An origin of your own that requests may go to, such as http://localhost:3000.'),
    ),
    [],
  ),
  /** The most requests in one run, including baselines, redirects and failed requests. The default is 200. */
  maxRequests: v.optional(
    v.pipe(
      v.number(),
      v.integer(),
      v.minValue(1),
      v.maxValue(10_000),
      v.description('The most requests that a run sends, baselines and redirects included.'),
    ),
    200,
  ),
  /** The most requests in a second. They are sent one at a time. The default is 5. */
  rate: v.optional(v.pipe(v.number(), v.minValue(0.01), v.description('The most requests in a second.')), 5),
  /** How many milliseconds to wait for each response, including its body. The default is 10,000. */
  requestTimeoutMs: v.optional(
    v.pipe(v.number(), v.minValue(1), v.maxValue(600_000), v.description('How long to wait for each response.')),
    10_000,
  ),
});

export type Options = v.InferOutput<typeof options>;

/** The origin that this text names, if it names one and nothing more. */
export function asOrigin(text: string): string | undefined {
  return /^https?:\/\/[^/?#@\\*\s]+\/?$/i.test(text.trim()) && URL.canParse(text) ? new URL(text).origin : undefined;
}

export function allowedOrigins({ allowOrigin }: Options): string[] {
  return allowOrigin.flatMap((text) => asOrigin(text) ?? []);
}
