// The only way to the HAR file: all that leaves here is masked, so no filter or match can probe a secret.
import type { Attachment, LoopCtx } from 'loopchart';
import { Secrets } from 'loopchart';
import type { Flow } from './flow.js';
import { flowOf, type RawFlow, readEntries, type Texts } from './har.js';
import { paced } from './paced.js';

export interface Capture {
  readonly flows: readonly Flow[];
  /** The user's input, which may quote a credential too. */
  readonly question: string;
}

/** A shorter script may be settings or JSONP, and so is read as data. */
const MAX_CONFIG_SCRIPT = 2_000;

/** A resumed run reads the file again, and gets the same numbers and masks. */
const captures = new WeakMap<Attachment, Map<string, Capture>>();

export function harOf({ attachments }: LoopCtx): Attachment | undefined {
  return attachments.find(({ name }) => /\.har(\.gz)?$/i.test(name)) ?? attachments[0];
}

export async function captureOf(ctx: LoopCtx): Promise<Capture> {
  const file = harOf(ctx);
  if (!file) throw new Error('The HAR file is no longer attached.');
  const byRun = captures.get(file) ?? new Map<string, Capture>();
  captures.set(file, byRun);
  const capture = byRun.get(ctx.runId) ?? (await load(file, ctx));
  byRun.set(ctx.runId, capture);
  return capture;
}

export function releaseCapture(ctx: LoopCtx): void {
  const file = harOf(ctx);
  if (file) captures.get(file)?.delete(ctx.runId);
}

async function load(file: Attachment, { input, signal }: LoopCtx): Promise<Capture> {
  const secrets = new Secrets().learn(input);
  const raw: RawFlow[] = [];
  for await (const entry of paced(await readEntries(file, signal), signal)) {
    const flow = flowOf(entry);
    const { responseBody, ...rest } = flow.texts;
    for (const text of [...Object.values(rest), ...flow.copies]) secrets.learn(text);
    const isCode = /script|css/.test(rest.type) && responseBody.length > MAX_CONFIG_SCRIPT;
    secrets.learn(responseBody, isCode ? { file: 'script.js' } : undefined);
    raw.push(flow);
  }
  const flows: Flow[] = [];
  for await (const { status, ms, bytes, texts } of paced(raw, signal)) {
    const masked = Object.entries(texts).map(([part, text]) => [part, secrets.mask(text)]);
    flows.push({ id: flows.length + 1, status, ms, bytes, ...(Object.fromEntries(masked) as Texts) });
  }
  return { flows, question: secrets.mask(input) };
}
