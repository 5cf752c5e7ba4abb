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
  /** True if the check has passed on the files as they are now. */
  checked: boolean;
  /** True if the check has passed and the model has also said that the work is done. */
  passed: boolean;
}

export interface CodeOptions extends FolderOptions {
  /** The shell command that must exit with 0. It runs in `dir`, and is not sandboxed. */
  check?: string;
  /** How many seconds the check may take. The default is 120. */
  checkTimeout?: number;
}

export type Context = LoopCtx<Coding, unknown, CodeOptions>;

export const { defineAction, defineLoop } = setupLoop<{ vars: Coding; options: CodeOptions }>();
