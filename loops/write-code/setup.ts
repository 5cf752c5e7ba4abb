import { type LoopCtx, setupLoop } from 'loopchart';
import type { FolderVars } from '../shared/folder/files.js';
import type { FolderOptions } from '../shared/folder/options.js';
import type { TargetVars } from '../shared/folder/save-answer.js';
import type { CheckResult } from './check.js';
import type { OpenFile } from './open-files.js';

export interface Coding extends FolderVars, TargetVars {
  /** The text of `out`, masked and with LF line endings; null while there is no such file. */
  code: string | null;
  /** Those that the run has read or written. */
  files: OpenFile[];
  /** What the model says of its changes. */
  summary: string;
  /** How often the check has run. */
  checks: number;
  lastCheck: CheckResult | null;
  /** The check has passed on the files as they stand. */
  checked: boolean;
  /** The model has also said that the work is done. */
  passed: boolean;
}

export interface CodeOptions extends FolderOptions {
  check?: string;
  checkTimeout?: number;
}

export type Context = LoopCtx<Coding, unknown, CodeOptions>;

export const { defineAction, defineLoop } = setupLoop<{ vars: Coding; options: CodeOptions }>();
