import { findFilesAction } from './find-files.js';
import { grepFilesAction } from './grep-files.js';
import { readFileAction } from './read-file.js';
import { searchKnowledgeAction } from './search-knowledge.js';

/**
 * The actions that read a run's files. A loop that lists them needs `FolderVars`, and `forgetIndex` in its `finalize`.
 *
 * - `grep_files` shows up to 40 lines, and up to 10 from each file if several match. It can add 10 lines of `context`,
 *   and reads up to 100 million characters.
 * - A walk of the folder visits up to 50,000 entries, the shallowest first. A file is read up to 4 million characters.
 *   The model is told when a limit cuts a result.
 * - Text may be UTF-8, or UTF-16 with a byte order mark, with any line endings.
 * - Attachments count as files. If there is a folder too, they appear under `attached/`.
 * - Files that git ignores are skipped, as the `.gitignore` files in the folder and above it in its repository and
 *   `.git/info/exclude` say. A file that git tracks is never ignored.
 * - Secret files are skipped: those that `secrets.ts` names, such as `secrets/`, `.git` and `.loopchart`, and any file
 *   that holds a PEM private key.
 */
export const fileActions = [findFilesAction, grepFilesAction, readFileAction, searchKnowledgeAction];
