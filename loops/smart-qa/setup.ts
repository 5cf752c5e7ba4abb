import { setupLoop } from 'loopchart';
import type { FolderVars } from '../shared/folder/files.js';

export interface QaOptions {
  dir?: string;
}

export const { defineAction, defineLoop } = setupLoop<{ vars: FolderVars; options: QaOptions }>();
