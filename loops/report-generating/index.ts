import { maskSecrets } from 'loopchart';
import * as v from 'valibot';
import { instruction } from '../../prompts/report-generating.generated.js';
import { fileActions } from '../shared/folder/actions/index.js';
import { dirOption, outOptions } from '../shared/folder/options.js';
import { saveAnswer } from '../shared/folder/save-answer.js';
import { forgetIndex } from '../shared/knowledge/retrieve.js';
import { batchesAreNoSpin } from '../shared/spin.js';
import { changeSectionAction } from './actions/change-section.js';
import { deleteSectionAction } from './actions/delete-section.js';
import { directlyAnswerAction } from './actions/directly-answer.js';
import { finishAction } from './actions/finish.js';
import { viewSectionAction } from './actions/view-section.js';
import { writeSectionAction } from './actions/write-section.js';
import { assembleAnyway } from './finalize.js';
import { init } from './init.js';
import { defineLoop } from './setup.js';
import { showWindow } from './window.js';

/**
 * The `report_generating` loop, which writes a long report from the folder `dir` or from attached files. It also takes
 * the options `out` and `overwrite`.
 *
 * The model adds, changes and deletes sections by their headings. Each turn shows it the outline, and up to 60 lines or
 * 3,000 characters of one section. A report can have 60 sections of 30,000 characters each.
 *
 * It has 40 turns. If it reaches a limit, it returns the sections so far under a summary. The artifact is `report.md`.
 *
 * Its source is an example of keeping a large document in vars, and showing a small part of it in `reactive`.
 */
export const reportGenerating = defineLoop({
  name: 'report_generating',
  title: { en: 'Report writing', zh: '报告生成' },
  description: {
    en: 'Builds a long Markdown report from reference files, section by section.',
    zh: '根据参考文件逐节撰写长篇 Markdown 报告。',
  },
  usage:
    'Use it when the user wants a report or another document of several sections written from their files. ' +
    'Examples: "Write a quarterly report from these notes", "Turn the incident files into a post-mortem", "根据这些资料写一份报告"',
  options: v.object({ ...dirOption, ...outOptions }),
  vars: { root: null, target: null, excerpts: [], sections: [], window: { section: 0, line: 1 } },
  instruction,
  redact: maskSecrets,
  reactive: showWindow,
  actions: [
    ...fileActions,
    writeSectionAction,
    changeSectionAction,
    deleteSectionAction,
    viewSectionAction,
    directlyAnswerAction,
    finishAction,
  ],
  maxIterations: 40,
  spin: batchesAreNoSpin,
  init,
  finalize: [forgetIndex, assembleAnyway, saveAnswer],
  finalizeInForks: true,
});
