import { clip, render } from 'loopchart';
import * as v from 'valibot';
import { instruction, progress } from '../../prompts/write-code.generated.js';
import { findFilesAction } from '../shared/folder/actions/find-files.js';
import { grepFilesAction } from '../shared/folder/actions/grep-files.js';
import { readFileAction } from '../shared/folder/actions/read-file.js';
import { dirOption, outOptions } from '../shared/folder/options.js';
import { editCodeAction } from './actions/edit-code.js';
import { directlyAnswerAction, finishAction } from './actions/endings.js';
import { runCheckAction } from './actions/run-check.js';
import { writeCodeAction } from './actions/write-code.js';
import { admitFailure } from './finalize.js';
import { init } from './init.js';
import { recoverWrite } from './recover.js';
import { DEFAULT_TIMEOUT_SECONDS } from './revision.js';
import { defineLoop } from './setup.js';

const MAX_SHOWN_LENGTH = 6_000;
const MAX_TIMEOUT_SECONDS = 86_400;

export const writeCode = defineLoop({
  name: 'write_code',
  title: { en: 'Code writing', zh: '代码编写' },
  description: {
    en: "Writes one file of code, and revises it until the user's check command passes.",
    zh: '编写一个代码文件，并不断修改，直到用户指定的检查命令通过。',
  },
  usage:
    'Use it when the user wants a file of code written or mended, and a command can check it. ' +
    'Examples: "Write slugify.js so that the tests pass", "Fix parser.py until pytest is green", "写一个能通过测试的排序函数"',
  options: v.object({
    ...dirOption,
    ...outOptions,
    check: v.optional(
      v.pipe(v.string(), v.description('The shell command that must pass. It runs in the folder, once you approve.')),
    ),
    checkTimeout: v.optional(
      v.pipe(
        v.number(),
        v.gtValue(0),
        v.maxValue(MAX_TIMEOUT_SECONDS),
        v.description(`Seconds that the check may take; ${DEFAULT_TIMEOUT_SECONDS} unless set.`),
      ),
    ),
  }),
  vars: { root: null, target: null, excerpts: [], code: null, checks: 0, lastCheck: null, passed: false },
  instruction,
  reactive: ({ vars: { code }, iteration, maxIterations }) =>
    render(progress, { iteration, maxIterations, exists: code !== null, code: clip(code ?? '', MAX_SHOWN_LENGTH) }),
  actions: [
    findFilesAction,
    grepFilesAction,
    readFileAction,
    writeCodeAction,
    editCodeAction,
    runCheckAction,
    directlyAnswerAction,
    finishAction,
  ],
  maxIterations: 20,
  // The check is the judge.
  verification: false,
  init,
  postIteration: recoverWrite,
  finalize: admitFailure,
});
