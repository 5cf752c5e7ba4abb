import { clip, render } from 'loopchart';
import * as v from 'valibot';
import { instruction, progress } from '../../prompts/write-code.generated.js';
import { findFilesAction } from '../shared/folder/actions/find-files.js';
import { grepFilesAction } from '../shared/folder/actions/grep-files.js';
import { readFileAction } from '../shared/folder/actions/read-file.js';
import { dirOption, outOptions } from '../shared/folder/options.js';
import { batchesAreNoSpin } from '../shared/spin.js';
import { directlyAnswerAction, finishAction, giveUpAction } from './actions/endings.js';
import { editCodeAction, editFilesAction, runCheckAction, writeCodeAction } from './actions/revisions.js';
import { diffOfRun } from './answer.js';
import { finalize } from './finalize.js';
import { init } from './init.js';
import { noteRead, recoverWrite } from './keep-track.js';
import { checkOptions } from './options.js';
import { defineLoop } from './setup.js';

const MAX_SHOWN_LENGTH = 6_000;

/**
 * The `write_code` loop, which changes files in the folder `dir` until the shell command `check` passes. It also takes
 * the options `checkTimeout`, `out` and `overwrite`.
 *
 * The model writes whole files or edits parts of them, and one revision can change several. It may add files, replace
 * files that it has read, and edit files in which `grep_files` has shown it lines. With `out`, it may change only that
 * file.
 *
 * Each revision waits for an approval, which shows the `command`, the `folder`, the `file` names, the model's `summary`
 * and the `diff`. No approval is needed for a revision that changes nothing, or to run the check before any file has
 * changed.
 *
 * The model may say that the work is done only while the check passes on the files as they are. The run fails, even if
 * the check passes, when the model calls `give_up`, stops after a denial, or reaches a limit such as its 20 turns. At a
 * limit, the answer has the last check's output and the diff. The changes always stay, and the artifact `changes.diff`
 * has them.
 *
 * - The check is not sandboxed. Whatever it starts is killed when it ends, at the timeout, on a cancel, and when your
 *   process dies.
 * - The model sees up to 6,000 characters of the check's output, along with the source lines that the failures name.
 *   One failure of each kind is shown first.
 * - Secrets in a file are masked for the model, and keep their values on disk. A revision that adds or copies a mask is
 *   rejected.
 * - An overwritten file keeps its line endings, encoding and mode. A file can have up to 200,000 characters.
 *
 * Its source is an example of approvals, of replacing the built-in actions that end a run, and of a run that must fail
 * at its limit.
 */
export const writeCode = defineLoop({
  name: 'write_code',
  title: { en: 'Code writing', zh: '代码编写' },
  description: {
    en: "Writes or changes code in a folder, and revises it until the work is done and the user's check passes.",
    zh: '在文件夹中编写或修改代码，并不断修订，直到用户指定的检查命令通过。',
  },
  usage:
    'Use it when the user wants code written or mended, and a command can check it. ' +
    'Examples: "Write slugify.js so that the tests pass", "Fix parser.py until pytest is green", "写一个能通过测试的排序函数"',
  options: v.object({
    ...dirOption,
    ...outOptions,
    ...checkOptions,
  }),
  vars: {
    root: null,
    target: null,
    excerpts: [],
    code: null,
    files: [],
    summary: '',
    checks: 0,
    lastCheck: null,
    checked: false,
    passed: false,
  },
  instruction,
  // A request may be about a password, which the code then needs as it is, also under `default`.
  query: ({ input }) => input,
  reactive: ({ vars, iteration, maxIterations }) =>
    render(progress, {
      iteration,
      maxIterations,
      hasTarget: vars.target !== null,
      checked: vars.checked,
      exists: vars.code !== null,
      text: clip(vars.target ? (vars.code ?? '') : diffOfRun(vars), MAX_SHOWN_LENGTH),
    }),
  actions: [
    findFilesAction,
    grepFilesAction,
    readFileAction,
    writeCodeAction,
    editCodeAction,
    editFilesAction,
    runCheckAction,
    giveUpAction,
    directlyAnswerAction,
    finishAction,
  ],
  spin: batchesAreNoSpin,
  maxIterations: 20,
  // The check and the model decide when the work is done.
  verification: false,
  init,
  postIteration: [noteRead, recoverWrite],
  finalize,
  finalizeInForks: true,
});
