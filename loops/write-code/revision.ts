// What the revisions share: a person approves the diff and the command, and then the one is written and the other run.
import { type JsonObject, type Op, op, Secrets } from 'loopchart';
import { writeTarget } from '../shared/folder/target.js';
import { diffOfRun, failureAnswer } from './answer.js';
import type { Change } from './changes.js';
import { type CheckResult, runCheck } from './check.js';
import { citedLines } from './cited-lines.js';
import { diffOf } from './diff.js';
import { maskProblem, withSecrets } from './masks.js';
import { checkPath, fileAt, MAX_CODE_LENGTH, type OpenFile, readSource, refreshed, withFiles } from './open-files.js';
import { DEFAULT_TIMEOUT_SECONDS } from './options.js';
import type { Coding, Context } from './setup.js';

const PASSES =
  'The check passes. That alone does not show that the request is met: do what is left of it, then answer.';

export async function changesProblem(
  { vars, input }: Context,
  changes: readonly Change[],
): Promise<string | undefined> {
  for (const { file, code } of changes) {
    await checkPath(vars, file.path);
    if (!code.trim() && (file.code || vars.target)) return `${file.path} would be empty. Write all of it.`;
    if (code.length > MAX_CODE_LENGTH) return `A file may hold up to ${MAX_CODE_LENGTH} characters.`;
    const problem = maskProblem(file.code ?? '', code, input);
    if (problem) return problem;
  }
  return undefined;
}

/** What the person is shown. For a check alone, that is what the run has changed so far. */
export function approvalOf({ vars, options }: Context, changes: readonly Change[]): JsonObject {
  const file = changes.map((change) => change.file.path).join(', ') || vars.target?.path;
  const diff =
    changes.map((change) => diffOf(change.file.path, change.file.code, change.code)).join('\n') || diffOfRun(vars);
  return { command: options.check, folder: vars.root, ...(file && { file }), ...(diff && { diff }) };
}

export async function writeAndCheck(ctx: Context, changes: readonly Change[], summary?: string): Promise<Op<Coding>> {
  const root = ctx.vars.root as string;
  let vars = { ...ctx.vars, summary: summary || ctx.vars.summary, checked: false };
  const know = (files: readonly OpenFile[]): void => {
    vars = { ...vars, ...withFiles(vars, files) };
  };
  const secrets = new Secrets();
  const concerned = changes.length > 0 ? changes.map(({ file }) => file) : writtenFiles(vars);
  let sources: (string | null)[];
  try {
    const now = await Promise.all(concerned.map((file) => refreshed(root, file)));
    const [stale] = concerned.filter((file, index) => file !== now[index]);
    if (stale?.hash === null && !vars.target) {
      return op.Continue({ feedback: `Nothing was written: ${stale.path} exists already. Read it first.` });
    }
    if (stale) throw changedElsewhere(stale);
    sources = await Promise.all(concerned.map(async ({ path }) => (await readSource(root, path)).text));
    // All are made before any is written, so that a fault leaves no half of a change.
    const texts = changes.map(({ file, code }, index) => withSecrets(code, file.code ?? '', sources[index] ?? ''));
    for (const [index, { file, code }] of changes.entries()) {
      const source = sources[index];
      if (source && file.original === undefined)
        await ctx.emit.artifact({
          name: `${vars.target ? file.path.split('/').at(-1) : file.path.replaceAll('/', '_')}.orig`,
          content: source,
        });
      const { hash } = await writeTarget({ root, path: file.path, hash: file.hash }, texts[index] as string);
      know([{ original: file.code, ...file, hash, code }]);
    }
  } catch (error) {
    const unwritten = changes.filter(({ file, code }) => fileAt(vars, file.path).code !== code);
    return op.Fail(error, { vars, answer: failureAnswer({ ...ctx, vars }, (error as Error).message, unwritten) });
  }
  for (const [index, { path }] of concerned.entries()) secrets.learn(sources[index] ?? '', { file: path });

  const check = await maskedCheck(ctx, secrets);
  const written = writtenFiles(vars);
  const after = await Promise.all(written.map((file) => refreshed(root, file)));
  const touched = after.filter((file, index) => file !== written[index]);
  know(touched);
  vars = { ...vars, checks: vars.checks + 1, lastCheck: check, checked: check.passed && touched.length === 0 };
  if (vars.checked) return op.Continue({ vars, feedback: PASSES });

  const told = [
    `The check ${check.ending}.`,
    check.output,
    await citedLines(check.output, ctx),
    ...touched.map(
      ({ path }) => `${path} changed while the check ran, so its present text is unchecked. Use run_check.`,
    ),
  ];
  return op.Continue({ vars, feedback: told.filter(Boolean).join('\n') });
}

export function changedElsewhere({ path }: OpenFile): Error {
  return new Error(`${path} was changed by something else during the run, so it is left as it is.`);
}

/** Those that the check's verdict is about. */
export function writtenFiles(vars: Coding): OpenFile[] {
  return vars.target ? [fileAt(vars, undefined)] : vars.files.filter(({ original }) => original !== undefined);
}

/** A failing test often prints a setting. */
async function maskedCheck({ vars, options, emit, signal }: Context, secrets: Secrets): Promise<CheckResult> {
  const { check: command = '', checkTimeout: timeoutSeconds = DEFAULT_TIMEOUT_SECONDS } = options;
  emit.status(`Running ${command}`);
  const check = await runCheck({ command, folder: vars.root as string, timeoutSeconds, signal });
  const asFile = { file: 'output.txt' };
  return { ...check, output: secrets.learn(check.output, asFile).maskInPassing(check.output, asFile) };
}
