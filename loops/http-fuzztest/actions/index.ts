import { fuzzBodyAction } from './fuzz-body.js';
import { fuzzCookieAction } from './fuzz-cookie.js';
import { fuzzHeaderAction } from './fuzz-header.js';
import { fuzzMethodAction } from './fuzz-method.js';
import { fuzzPathAction } from './fuzz-path.js';
import { fuzzQueryAction } from './fuzz-query.js';

/** The actions that send requests. */
export const fuzzActions = [
  fuzzQueryAction,
  fuzzBodyAction,
  fuzzPathAction,
  fuzzHeaderAction,
  fuzzCookieAction,
  fuzzMethodAction,
];
