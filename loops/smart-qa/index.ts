import { maskSecrets } from 'loopchart';
import * as v from 'valibot';
import { instruction } from '../../prompts/smart-qa.generated.js';
import { fileActions } from '../shared/folder/actions/index.js';
import { dirOption } from '../shared/folder/options.js';
import { forgetIndex } from '../shared/knowledge/retrieve.js';
import { batchesAreNoSpin } from '../shared/spin.js';
import { directlyAnswerAction } from './actions/directly-answer.js';
import { answerAnyway, showCitedLines } from './finalize.js';
import { init } from './init.js';
import { defineLoop } from './setup.js';

/**
 * The `smart_qa` loop, which answers a question about the folder `dir` or about attached files.
 *
 * The model cites `path:line`, and an answer that cites a missing file or line is rejected. The cited lines arrive as
 * `reference` events, and the answer is saved as the artifact `answer.md`.
 *
 * It has 15 turns. If it reaches a limit, it writes an answer from the lines that it has read, or else returns those
 * lines.
 *
 * Its source is an example of a `verify` that checks an answer against the real world.
 *
 * @example
 * ```ts
 * import { createRuntime, type Model } from 'loopchart';
 * import { smartQa } from 'loopchart/loops';
 *
 * declare const model: Model;
 *
 * const run = createRuntime({ model }).run(smartQa, 'Where is the retry limit set?', { options: { dir: '.' } });
 * console.log((await run.result).answer);
 * ```
 */
export const smartQa = defineLoop({
  name: 'smart_qa',
  title: { en: 'Questions about a folder', zh: '文件夹问答' },
  description: {
    en: 'Answers a question about the code or files in a folder, citing files and lines that it has checked.',
    zh: '回答有关文件夹中代码或文件的问题，并引用经过核对的文件和行号。',
  },
  usage:
    "Use it for a question that the user's own project or files can answer in a few sentences. " +
    'Examples: "Where is the retry limit set?", "Which port does this service listen on?", "What calls parseConfig?"',
  options: v.object(dirOption),
  vars: { root: null, excerpts: [] },
  instruction,
  redact: maskSecrets,
  showAttachments: true,
  actions: [...fileActions, directlyAnswerAction],
  spin: batchesAreNoSpin,
  maxIterations: 15,
  init,
  finalize: [forgetIndex, answerAnyway, showCitedLines],
  finalizeInForks: true,
});
