import { clip, type LoopCtx, render, type SavedSecrets, Secrets } from 'loopchart';
import * as v from 'valibot';
import { extractRequest } from '../../prompts/http-fuzztest.generated.js';
import { readText } from '../shared/text.js';
import { unmask } from './credentials.js';
import { parseRawRequest, parseRequest } from './request/parse.js';
import { type HttpRequest, MAX_REQUEST_LENGTH } from './request/request.js';
import type { Session } from './setup.js';

const MAX_TASK_LENGTH = 6_000;
const NAMES_A_REQUEST = /https?:\/\/|\bcurl\b|\blocalhost\b|\w:\d{2,5}\b|(?:^|[\s"'`(])\/\w/i;

export interface Found extends Pick<Session, 'task' | 'secrets'> {
  /** `unclear` if the input speaks of a request that could not be made out. */
  readonly request: HttpRequest | 'unclear' | undefined;
  readonly isRestored?: true;
}

/** From the input, an attachment, a model's reading of the input, or the thread: the first that has one. */
export async function findRequest(ctx: LoopCtx<Session>, origins: readonly string[]): Promise<Found> {
  const { input, previous } = ctx;
  const fresh = masked(input);
  const parsed = parseRawRequest(input, origins) ?? (await attached(ctx, origins)) ?? parseRequest(input, origins);
  if (parsed) return { ...fresh, request: parsed };

  const earlier = previous?.vars.request;
  // A follow-up such as "now the headers" needs no call to tell that it holds no request.
  const read = NAMES_A_REQUEST.test(input) ? await extracted(ctx, fresh, origins) : undefined;
  if (read) return { ...fresh, request: read };
  if (earlier) return { ...masked(input, previous.vars.secrets), request: earlier, isRestored: true };
  return { ...fresh, request: undefined };
}

function masked(input: string, known?: SavedSecrets): Pick<Session, 'task' | 'secrets'> {
  const secrets = new Secrets(known).learn(input);
  return { task: clip(secrets.mask(input).trim(), MAX_TASK_LENGTH), secrets: secrets.save() };
}

async function attached(
  { attachments: [file], signal }: LoopCtx,
  origins: readonly string[],
): Promise<HttpRequest | undefined> {
  if (!file) return undefined;
  const { text, truncated } = await readText(file, { maxLength: MAX_REQUEST_LENGTH, signal });
  if (truncated) throw new Error(`${file.name} is too long: a request may have ${MAX_REQUEST_LENGTH} characters.`);
  const request = parseRawRequest(text, origins);
  if (!request) throw new Error(`${file.name} holds no raw HTTP request, which starts like "GET /path HTTP/1.1".`);
  return request;
}

async function extracted(
  ctx: LoopCtx<Session>,
  { task, secrets }: Pick<Session, 'task' | 'secrets'>,
  origins: readonly string[],
): Promise<Found['request']> {
  try {
    const { request } = await ctx.forge({
      name: 'extract_http_request',
      tier: 'speed',
      prompt: render(extractRequest, { origins }),
      data: task,
      output: v.object({ request: v.pipe(v.string(), v.trim(), v.description('The raw request, or "" for none.')) }),
      timeline: false,
      maxAttempts: 2,
    });
    return request ? (parseRequest(unmask(request, secrets), origins) ?? 'unclear') : undefined;
  } catch {
    ctx.signal.throwIfAborted();
    return 'unclear';
  }
}
