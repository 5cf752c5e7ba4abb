import { op, type PostIterationHook } from 'loopchart';
import { fuzzActions } from './actions/index.js';
import type { Options } from './options.js';
import { mostRequests } from './sender.js';
import type { Session } from './setup.js';
import { countOf, type ValueSet } from './values.js';

/** A step that throws or crashes changes no vars, though its requests went out. It is charged the most it could send. */
export const chargeLostStep: PostIterationHook<Session, unknown, Options> = ({ last, vars, options }) => {
  if (!last || !fuzzActions.some(({ name }) => name === last.name)) return undefined;
  if (vars.counted) return op.Continue({ vars: { counted: false } });
  const most = mostRequests(countOf(last.params as ValueSet) + (vars.baseline ? 0 : 1));
  const charged = Math.min(most, options.maxRequests - vars.meter.used);
  return op.Continue({
    vars: {
      meter: { used: vars.meter.used + charged, lastAt: Date.now() },
      gaps: [
        ...vars.gaps,
        `A ${last.name} step was cut off and its results are lost. It counts as ${charged} requests.`,
      ],
    },
  });
};

/** With nothing left to send, `finalize` sums up. */
export const stopAtCap: PostIterationHook<Session, unknown, Options> = ({ vars, options, outcome }) =>
  outcome || vars.meter.used < options.maxRequests ? undefined : op.Exit({ note: 'The request cap is reached.' });
