import * as v from 'valibot';

export const DEFAULT_TIMEOUT_SECONDS = 120;
const MAX_TIMEOUT_SECONDS = 86_400;

export const checkOptions = {
  check: v.optional(
    v.pipe(
      v.string(),
      v.description('The shell command that must pass. It runs in the folder, on changes once you approve them.'),
    ),
  ),
  checkTimeout: v.optional(
    v.pipe(
      v.number(),
      v.gtValue(0),
      v.maxValue(MAX_TIMEOUT_SECONDS),
      v.description(`Seconds that the check may take; ${DEFAULT_TIMEOUT_SECONDS} unless set.`),
    ),
  ),
};
