import { setupLoop } from 'loopchart';
import type { FolderOptions } from '../shared/folder/options.js';
import type { TargetVars } from '../shared/folder/save-answer.js';
import type { Passage } from '../shared/knowledge/retriever.js';

export interface Research extends TargetVars {
  root: string | null;
  queries: string[];
  /** All that was found. A passage is cited by its place here, counted from 1. */
  passages: Passage[];
  /** False when the sources don't answer the question; null until that is known. */
  answered: boolean | null;
  /** Says so if the search could not cover everything. */
  caveat: string;
}

export const { defineAction, defineLoop } = setupLoop<{ vars: Research; options: FolderOptions }>();
