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

export interface FolderOptions {
  dir?: string;
  out?: string;
  overwrite?: boolean;
}
