import { maskSecrets, render } from 'loopchart';
import { instruction, progress, query } from '../../prompts/log-analyze.generated.js';
import { confirmCandidatesAction } from './actions/confirm-candidates.js';
import { directlyAnswerAction } from './actions/directly-answer.js';
import { dismissCandidatesAction } from './actions/dismiss-candidates.js';
import { extractAnomaliesAction } from './actions/extract-anomalies.js';
import { readLinesAction } from './actions/read-lines.js';
import { searchLogAction } from './actions/search-log.js';
import { finalize } from './finalize.js';
import { init } from './init.js';
import { ruleModel } from './offline-model.js';
import { pendingCandidates, whatIsLeft } from './review.js';
import { defineLoop } from './setup.js';

const MAX_TURNS = 15;

export const logAnalyze = defineLoop({
  name: 'log_analyze',
  title: { en: 'Log analysis', zh: '日志分析' },
  description: {
    en: 'Finds attacks, brute force, error bursts and crashes in a log, and reports them with evidence.',
    zh: '从日志中找出攻击、暴力破解、错误激增和崩溃，并给出附有证据的报告。',
  },
  usage:
    'Use it when the user attaches a server, application or access log, or pastes its lines. ' +
    'Examples: "What went wrong in this log?", "Was this server attacked?", "Who is guessing SSH passwords?"',
  vars: { digest: null, anomalies: [], dismissed: [], openedBy: null, reported: null },
  instruction,
  query: ({ input, attachments }) => render(query, { input: maskSecrets(input), attachments }),
  redact: maskSecrets,
  // The loop reads its file itself, and shows the model only what it has found there.
  showAttachments: false,
  reactive: ({ vars, iteration, maxIterations }) =>
    render(progress, {
      iteration,
      maxIterations,
      recorded: vars.anomalies.length,
      open: pendingCandidates(vars),
      isFollowUp: vars.reported !== null,
    }),
  actions: [
    confirmCandidatesAction,
    dismissCandidatesAction,
    extractAnomaliesAction,
    searchLogAction,
    readLinesAction,
    directlyAnswerAction,
  ],
  maxIterations: MAX_TURNS,
  verification: { every: 3 },
  workLeft: (vars) => (pendingCandidates(vars).length > 0 ? whatIsLeft(vars) : undefined),
  offlineModel: ruleModel(MAX_TURNS),
  init,
  finalize,
  finalizeInForks: true,
});
