import { type SavedSecrets, setupLoop } from 'loopchart';
import type { Observation } from './observe.js';
import type { Options } from './options.js';
import type { HttpRequest } from './request/request.js';
import type { Meter } from './sender.js';
import type { Trial } from './trials.js';

export interface Session {
  /** The user's input, masked. */
  readonly task: string;
  /** With its real credentials, as `secrets` has them too. Neither goes into a prompt. */
  readonly request: HttpRequest | null;
  readonly secrets: SavedSecrets;
  readonly baseline: Observation | null;
  readonly trials: readonly Trial[];
  readonly meter: Meter;
  /** Set by a step that has counted its requests, and cleared after it. */
  readonly counted: boolean;
  /** What was to be tested and was not, each as a sentence. */
  readonly gaps: readonly string[];
}

export const { defineAction, defineLoop } = setupLoop<{ vars: Session; options: Options }>();
