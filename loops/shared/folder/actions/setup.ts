import { type ContinueOp, op, setupLoop } from 'loopchart';
import * as v from 'valibot';
import type { FolderVars } from '../files.js';

export const { defineAction } = setupLoop<{ vars: FolderVars }>();

export const TIMEOUT_MS = 120_000;

export const underParam = v.optional(v.pipe(v.string(), v.description('Look only in this folder or file.')));

export const PARTIAL_WALK = 'Not every file was looked at. Name a smaller "path".';

/** A wrong path is part of looking around. Thrown, it would cost a model call for reflection. */
export async function orTell(look: () => Promise<ContinueOp<FolderVars>>): Promise<ContinueOp<FolderVars>> {
  try {
    return await look();
  } catch (error) {
    return op.Continue({ feedback: `${(error as Error).message} find_files lists what you can read.` });
  }
}
