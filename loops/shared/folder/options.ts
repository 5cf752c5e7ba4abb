// An option has one name and one meaning in every loop. None is required here, so that `init` can ask for it in plain words.
import * as v from 'valibot';

export const HOW_TO_GIVE_A_FOLDER = 'Name a folder with --dir, or in the terminal chat with /dir';

export const dirOption = {
  dir: v.optional(v.pipe(v.string(), v.description('The folder to work in. Nothing outside it is read or written.'))),
};

export const outOptions = {
  out: v.optional(v.pipe(v.string(), v.description('The file to write, inside the folder and relative to it.'))),
  overwrite: v.optional(v.pipe(v.boolean(), v.description('Replace the "out" file if it exists.'))),
};

/**
 * The options of the loops that work on files. If `dir` or `out` can't be used, the run fails before any model call.
 */
export interface FolderOptions {
  /** The folder to work in. There is no default, so a folder that you didn't name is never read. */
  dir?: string;
  /**
   * The file to write. It must be inside `dir`, and is relative to it. Without `dir`, it is a path in an existing
   * folder. For `write_code`, it is the only file that may change.
   *
   * A document is saved there when the run completes, but a fork saves it only with `effects: 'live'`. An incomplete
   * document never replaces a file. If saving fails, the run fails and its answer still holds the document.
   */
  out?: string;
  /** Lets the loop replace `out`. Without it, an existing file stops the run before any model call. */
  overwrite?: boolean;
}
