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
  /** Also runs the plan's tasks, in dependency order. */
  execute?: boolean;
  /** The shell command that must pass. With it, the tasks run one at a time and change files through `write_code`. */
  check?: string;
  /** How many seconds the check may take. The default is 120. */
  checkTimeout?: number;
}

export const { defineAction, defineLoop } = setupLoop<{ vars: Planning; options: PlanOptions }>();
