import { maskSecrets } from 'loopchart';
import * as v from 'valibot';
import { instruction } from '../../prompts/knowledge-enhance.generated.js';
import { dirOption, outOptions } from '../shared/folder/options.js';
import { saveAnswer } from '../shared/folder/save-answer.js';
import { forgetIndex } from '../shared/knowledge/retrieve.js';
import { batchesAreNoSpin } from '../shared/spin.js';
import { directlyAnswerAction } from './actions/directly-answer.js';
import { reportNoAnswerAction } from './actions/report-no-answer.js';
import { searchKnowledgeAction } from './actions/search-knowledge.js';
import { showSources, writeAnyway } from './finalize.js';
import { init } from './init.js';
import { defineLoop } from './setup.js';

/**
 * The `knowledge_enhance` loop, which researches a question and writes a document with citations. It searches the
 * folder `dir` and attached files, or else your `deps.retriever`. It also takes the options `out` and `overwrite`.
 *
 * Each passage that a search finds gets a number. The document must cite at least one, and no number that wasn't given.
 * The list of sources and the `reference` events are made from those citations. If the sources don't answer the
 * question, the answer says so and lists the searches, and `vars.answered` is false.
 *
 * It has 10 turns. If it reaches a limit, it writes an answer from the first passages that it found, or else returns
 * those passages. The artifact is `research.md`.
 *
 * Its source is an example of a replaceable service in `deps`, and of `reference` events.
 */
export const knowledgeEnhance = defineLoop({
  name: 'knowledge_enhance',
  title: { en: 'Research in documents', zh: '知识检索' },
  description: {
    en: "Researches a question in a collection of documents and writes a cited answer, or says that they don't answer it.",
    zh: '在文档库中研究一个问题，写出带引用的回答；资料没有答案时如实说明。',
  },
  usage:
    'Use it for a question to look up in notes, manuals, policies or a knowledge base, rather than in code. ' +
    'Examples: "What do our docs say about refunds?", "Research how backups work, with sources", "知识库里对年假是怎么规定的？"',
  options: v.object({ ...dirOption, ...outOptions }),
  vars: { root: null, target: null, queries: [], passages: [], answered: null, caveat: '' },
  instruction,
  redact: maskSecrets,
  actions: [searchKnowledgeAction, directlyAnswerAction, reportNoAnswerAction],
  spin: batchesAreNoSpin,
  maxIterations: 10,
  init,
  finalize: [forgetIndex, writeAnyway, showSources, saveAnswer],
  finalizeInForks: true,
});
