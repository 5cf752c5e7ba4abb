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

/**
 * The `log_analyze` loop, which finds attacks, password guessing, error bursts and crashes in the attached logs. With
 * no attachment, the input is the log. It needs no model, and takes no options.
 *
 * **Reading**
 *
 * - Lines may end in LF, CRLF or CR, and colour codes are dropped. Lines that a container split are joined.
 * - JSON may be one record a line, a list, or an export. A list counts as records if it has a usual name, or if its
 *   first item has a time and says what happened. Up to 10 million characters may come before it.
 * - CSV may be separated by `,`, `;`, `|` or tabs, and may have a title above its header.
 * - Levels may be in several languages. Columns are learnt from 40 samples of every 2,000 records. If about two thirds
 *   of the samples agree, a level is read wherever it stands, and a time may be a bare number or several cells.
 * - Times are shown as written, and a missing year or zone is taken from the other records. `01/06` is read month first
 *   and `01.06` day first, until a date in that file settles the order. In `25/06/17`, the day is the part that changes
 *   from day to day. If a later timestamp proves a guess wrong, the scan starts again.
 * - For an empty file, the run completes and says so. With no log at all, it fails and says what it needs. Neither
 *   makes a model call.
 *
 * **Counting**
 *
 * - A failed login counts once, however many lines report it. A line that says "repeated 5 times" or "3 attempts"
 *   counts that many times.
 * - Lines such as PAM's and `Invalid user` count only if their program logs no explicit refusals, or if a source has
 *   far more of them than refusals.
 * - The digest totals the failed logins of all sources, and quotes the accepted logins of up to five.
 * - The worst and the rarest few of each type get a candidate each, and the rest share one.
 * - In a log with no times, one line counts as one second.
 * - Records that no rule can judge are grouped by template, as the Drain algorithm does. If there are such records and
 *   no finding, the rules give no verdict.
 * - The scan tracks 4,000 patterns, 4,000 sources and 1,000 templates of each kind at a time. The saved report says
 *   when that may have lowered a count.
 * - A line over 16,384 characters is searched in overlapping pieces. A record over a million characters, or 10 million
 *   in JSON, is read as separate lines.
 *
 * **Reviewing**
 *
 * - The model sees `vars.digest`, with the most severe candidates first. It is cut at an eighth of the model's context.
 * - Progress is verified every 3 turns, but the model is never told to answer while a candidate is open.
 * - `search_log` uses RE2, so no pattern can hang it. It takes an `exclude` pattern and shows 20 lines. Its `group_by`
 *   counts records by `source`, `status`, `level`, `path`, `message` (as a template), `minute`, `hour`, `file` or the
 *   pattern's `capture`.
 * - `extract_anomalies` streams its finding to the node `log-analyze-finding`. If it names a `line` or a `candidate`,
 *   the evidence is quoted for it.
 * - With no model, a rule-based one confirms the candidates through the same chart and actions.
 *
 * **Ending**
 *
 * - The model writes the report's opening with `directly_answer`.
 * - After `finish`, the turn limit or a spin, the quality tier writes it, or code if that call fails. After a spent
 *   budget, code writes it. All these runs are `completed`.
 * - After bad replies, the quality tier or code writes it. After a model outage, code does. These runs are `failed`.
 * - After a cancel, code writes it, and the run is `cancelled`.
 * - The report counts how many records had a time, a level or a status.
 *
 * **Follow-ups**
 *
 * - The log is scanned again for each message. The model gets a new digest only if the log has grown, or if the first
 *   digest was lost when the history was summarised.
 * - After a pasted log, a message of up to three lines counts as a question. It counts as a new log if it has a time
 *   with a level or an address, and no question mark.
 *
 * Its source is an example of code that scans while the model judges, and of `offlineModel`.
 */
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
