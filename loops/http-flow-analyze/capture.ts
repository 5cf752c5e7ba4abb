// The only way to the HAR file: all that leaves here is masked, so no filter or match can probe a secret.
import type { Attachment, LoopCtx } from 'loopchart';
import { Secrets } from 'loopchart';
import { figure } from '../shared/wording.js';
import { parseJson, readEntries } from './entries.js';
import { type Flow, flowWith, textsOf } from './flow.js';
import { CUT_NOTE, flowOf, type Texts } from './har.js';
import { paced } from './paced.js';

export interface Capture {
  readonly flows: readonly Flow[];
  /** The user's input, which may quote a credential too. */
  readonly question: string;
  /** The flows with a body that was too long to read whole. */
  readonly cut: readonly number[];
}

/** A shorter script may be settings or JSONP, and so is read as data. */
const MAX_CONFIG_SCRIPT = 2_000;
const MAX_SECRETS = 300_000;

/** A resumed run reads the file again, and gets the same numbers and masks. */
const captures = new WeakMap<Attachment, Map<string, Promise<Capture>>>();

export function harOf({ attachments }: LoopCtx): Attachment | undefined {
  return attachments.find(({ name }) => /\.har(\.gz)?$/i.test(name)) ?? attachments[0];
}

export async function captureOf(ctx: LoopCtx): Promise<Capture> {
  const file = harOf(ctx);
  if (!file) throw new Error('The HAR file is no longer attached.');
  const byRun = captures.get(file) ?? new Map<string, Promise<Capture>>();
  captures.set(file, byRun);
  const capture = byRun.get(ctx.runId) ?? load(file, ctx);
  byRun.set(ctx.runId, capture);
  // The read may have ended with this step's timeout.
  capture.catch(() => byRun.delete(ctx.runId));
  return capture;
}

export function releaseCapture(ctx: LoopCtx): void {
  const file = harOf(ctx);
  if (file) captures.get(file)?.delete(ctx.runId);
}

async function load(file: Attachment, { input, signal }: LoopCtx): Promise<Capture> {
  // A first pass that only counts refuses a file that is too large before the slow work begins.
  for await (const _ of readEntries(file, signal));
  const secrets = new Secrets().learn(input);
  const checkRoom = (): void => {
    if (secrets.size > MAX_SECRETS)
      throw new Error(`${file.name} has more than ${figure(MAX_SECRETS)} different secrets. Export fewer requests.`);
  };
  const flows: Flow[] = [];
  const cut: number[] = [];
  for await (const entries of readEntries(file, signal)) {
    for (const json of entries) {
      const { texts, copies, ...facts } = flowOf(parseJson(json, file));
      const { responseBody, ...rest } = texts;
      for (const text of [...Object.values(rest), ...copies]) secrets.learn(text);
      const isCode = /script|css/.test(rest.type) && responseBody.length > MAX_CONFIG_SCRIPT;
      secrets.learn(responseBody, isCode ? { file: 'script.js' } : undefined);
      checkRoom();
      flows.push(flowWith({ id: flows.length + 1, ...facts }, texts));
      if (responseBody.endsWith(CUT_NOTE) || rest.requestBody.endsWith(CUT_NOTE)) cut.push(flows.length);
    }
  }
  for await (const flow of paced(flows, signal)) {
    const masked = Object.entries(textsOf(flow)).map(([part, text]) => [part, secrets.mask(text)]);
    checkRoom();
    flows[flow.id - 1] = flowWith(flow, Object.fromEntries(masked) as Texts);
  }
  return { flows, cut, question: secrets.mask(input) };
}
