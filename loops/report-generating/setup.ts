import { setupLoop } from 'loopchart';
import type { FolderVars } from '../shared/folder/files.js';
import type { FolderOptions } from '../shared/folder/options.js';
import type { TargetVars } from '../shared/folder/save-answer.js';
import type { Section } from './sections.js';

export interface Drafting extends FolderVars, TargetVars {
  sections: Section[];
  /** The part of the report that the model sees: a section's index, and the first line. */
  window: { section: number; line: number };
}

export const { defineAction, defineLoop } = setupLoop<{ vars: Drafting; options: FolderOptions }>();
