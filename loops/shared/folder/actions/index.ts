import { findFilesAction } from './find-files.js';
import { grepFilesAction } from './grep-files.js';
import { readFileAction } from './read-file.js';
import { searchKnowledgeAction } from './search-knowledge.js';

/** They only read. A loop that lists them has `FolderVars`, and `forgetIndex` in its `finalize`. */
export const fileActions = [findFilesAction, grepFilesAction, readFileAction, searchKnowledgeAction];
