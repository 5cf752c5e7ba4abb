import { setupLoop } from 'loopchart';
import type { FolderVars } from '../shared/folder/files.js';
import type { FolderOptions } from '../shared/folder/options.js';
import type { TargetVars } from '../shared/folder/save-answer.js';
import type { CheckResult } from './check.js';

export interface Coding extends FolderVars, TargetVars {
  /** The file's text, with LF line endings; null while there is no file. */
  code: string | null;
  /** How often the check has run. */
  checks: number;
  lastCheck: CheckResult | null;
  /** The check has passed on `code` as it stands. */
  passed: boolean;
}

export interface CodeOptions extends FolderOptions {
  check?: string;
  checkTimeout?: number;
}

export const { defineAction, defineLoop } = setupLoop<{ vars: Coding; options: CodeOptions }>();
