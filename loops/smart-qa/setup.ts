import { setupLoop } from 'loopchart';
import type { FolderVars } from '../shared/folder/files.js';

export interface QaOptions {
  /** The folder to answer from. There is no default, so a folder that you didn't name is never read. */
  dir?: string;
}

export const { defineAction, defineLoop } = setupLoop<{ vars: FolderVars; options: QaOptions }>();
