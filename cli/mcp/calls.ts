// A tool call is a run. When the run waits, the call gives the client forms, and is made again with them filled in.

import type {
  CallToolResult,
  ClientCapabilities,
  InputRequiredResult,
  ServerContext,
} from '@modelcontextprotocol/server';
import type { OpenWait, Run, RunResult } from 'loopchart';
import { filter, firstValueFrom, type Subscription } from 'rxjs';
import { toFailure } from '../../src/define/json/failure.js';
import { refusal, tryResponse } from '../runs/answer-waits.js';
import type { Archive } from '../runs/archive.js';
import { listAnswers } from '../runs/report.js';
import { NO_PAGE } from '../terminal/ask.js';
import { shellCommand } from '../terminal/text.js';
import { inCliTerms } from '../wording.js';
import { formOf, isForPerson, plainly, responseOf, showsForms } from './elicitation.js';
import type { LoopTool } from './loop-tool.js';
import { reportProgress } from './progress.js';

type Request = ServerContext['mcpReq'];
/** By wait: why the answer in its form was refused. */
type Problems = Map<string, string | undefined>;

const text = (words: string): CallToolResult['content'] => [{ type: 'text', text: words }];
const failure = (words: string): CallToolResult => ({ isError: true, content: text(words) });

export class Calls {
  readonly #archive: Archive | undefined;
  /** The runs whose result the client hasn't been given. */
  readonly #runs = new Map<string, Run>();
  /** Those of them that can only wait. */
  readonly #parked = new WeakSet<Run>();

  constructor(archive: Archive | undefined) {
    this.#archive = archive;
  }

  async answer(
    tool: LoopTool,
    args: unknown,
    request: Request,
    client: ClientCapabilities | undefined,
  ): Promise<CallToolResult | InputRequiredResult> {
    let progress: Subscription | undefined;
    try {
      const id = request.requestState<string>();
      const run = id === undefined ? await tool.start(args) : this.#runs.get(id);
      if (!run) return failure(`The run ${id} is no longer at work here, so the answer was not used.`);
      this.#runs.set(run.id, run);
      progress = reportProgress(run, request);
      if (request.signal.aborted) run.cancel();
      // The listener stays: an older client's request is still open while its user fills in a form.
      request.signal.addEventListener('abort', () => this.#stop(run));

      const { isDismissed, problems } = await applyAnswers(run, request.inputResponses);
      const result = await this.#advance(run, showsForms(client) && !isDismissed, problems);
      if (!('inputRequests' in result)) this.#runs.delete(run.id);
      return result;
    } catch (thrown) {
      return failure(inCliTerms(toFailure(thrown).message));
    } finally {
      progress?.unsubscribe();
    }
  }

  async close(): Promise<void> {
    await Promise.all([...this.#runs.values()].map((run) => this.#stop(run)));
  }

  /** A recorded run that waits can still be answered from the command line. */
  async #stop(run: Run): Promise<void> {
    if (this.#archive && this.#parked.has(run)) run.detach();
    else run.cancel();
    await run.result;
    this.#runs.delete(run.id);
  }

  async #advance(run: Run, mayAsk: boolean, problems?: Problems): Promise<CallToolResult | InputRequiredResult> {
    this.#parked.delete(run);
    const settled = await run.settled;
    if (settled.status !== 'waiting') return resultOf(settled);
    // An MCP client is no page, so the model hears that at once and can go on without the tool.
    const forPage = run.waits.find(({ kind }) => kind === 'client');
    if (forPage) {
      await run.respond(forPage.waitId, NO_PAGE);
      return this.#advance(run, mayAsk, problems);
    }
    this.#parked.add(run);
    const asked = mayAsk ? run.waits.filter(isForPerson) : [];
    if (asked.length > 0) {
      const inputRequests = Object.fromEntries(
        asked.map((wait) => [wait.waitId, formOf(wait, problems?.get(wait.waitId))]),
      );
      return { resultType: 'input_required', inputRequests, requestState: run.id };
    }
    if (this.#archive) {
      const told = run.waits.map((wait) => howToAnswer(run, wait, this.#archive?.path ?? ''));
      await this.#stop(run);
      return failure(
        `The run has not finished. It waits for the user, so pass this on to them.\n\n${told.join('\n\n')}`,
      );
    }
    const ended = firstValueFrom(run.events$.pipe(filter(({ type }) => type === 'wait.end')), { defaultValue: null });
    for (const wait of run.waits) {
      const response = refusal(wait);
      if (response) run.respond(wait.waitId, response);
    }
    await ended;
    return this.#advance(run, mayAsk);
  }
}

/** `isDismissed` says that some form came back with no answer. */
async function applyAnswers(
  run: Run,
  forms: Record<string, unknown> = {},
): Promise<{ isDismissed: boolean; problems: Problems }> {
  let isDismissed = false;
  const problems: Problems = new Map();
  for (const wait of run.waits.filter(({ waitId }) => Object.hasOwn(forms, waitId))) {
    const response = responseOf(wait, forms[wait.waitId]);
    if (!response) isDismissed = true;
    else
      problems.set(
        wait.waitId,
        'problem' in response ? response.problem : await tryResponse(run, wait.waitId, response),
      );
  }
  return { isDismissed, problems };
}

function howToAnswer(run: Run, wait: OpenWait, store: string): string {
  const answers = listAnswers(wait).map(([, ...flags]) => flags);
  const command = (flags: string[]): string =>
    `  ${shellCommand(['loopchart', 'respond', run.id, wait.waitId, ...flags, '--store', store])}`;
  return [plainly(wait), ...answers.map(command)].join('\n');
}

function resultOf({ status, reason, answer, output, error, note }: RunResult): CallToolResult {
  if (status !== 'completed')
    return failure(
      inCliTerms(
        [`The run ended as ${status} (${reason}).`, error?.message ?? note, answer].filter(Boolean).join('\n'),
      ),
    );
  const data = output === undefined ? [] : text(JSON.stringify(output));
  return {
    content: [...(answer ? text(inCliTerms(answer)) : []), ...data],
    ...(output !== undefined && { structuredContent: { output } }),
  };
}
