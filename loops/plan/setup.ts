import { setupLoop } from 'loopchart';
import type { FolderVars } from '../shared/folder/files.js';
import type { FolderOptions } from '../shared/folder/options.js';
import type { TargetVars } from '../shared/folder/save-answer.js';
import type { Task } from './tasks.js';

export type TaskResult = { id: string; done: boolean; answer: string };

export interface Planning extends FolderVars, TargetVars {
  /** The names of the actions that have something to look in. */
  gathering: string[];
  facts: string[];
  guidance: string;
  /** In dependency order. */
  tasks: Task[];
  results: TaskResult[];
}

export interface PlanOptions extends FolderOptions {
  execute?: boolean;
  check?: string;
  checkTimeout?: number;
}

export const { defineAction, defineLoop } = setupLoop<{ vars: Planning; options: PlanOptions }>();
