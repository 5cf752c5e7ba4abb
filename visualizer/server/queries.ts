// What the page asks for once, as against what it is fed.

import { fileAttachment } from '../../src/adapters/node/index.js';
import { toBase64 } from '../../src/define/base64.js';
import { loopSpecOf } from '../../src/define/loop.js';
import { bytesOf, sha256Of } from '../../src/states/work/keep-files.js';
import { standingOf } from '../../src/store/steps.js';
import type { RunSummary } from '../../src/store/store.js';
import { byRun, threadOf } from '../../src/store/thread/messages.js';
import { writeCase } from '../case.js';
import type { Runs } from '../live/runs.js';
import type { Digest, Queries, ThreadRun } from '../protocol.js';
import type { Callbacks } from './commands.js';

export type Answers = { [Name in keyof Queries]: (text: string) => Promise<Queries[Name]> };

export function answersOf(runs: Runs, { models }: Callbacks): Answers {
  /** A summary holds only the start of the input, so a run is read whole, once for each change. */
  const digests = new Map<string, { readonly updatedAt: number; readonly digest: Digest }>();

  async function all(): Promise<RunSummary[]> {
    const byId = new Map([...(await runs.stored()).runs, ...runs.live].map((run) => [run.id, run]));
    for (const id of digests.keys()) if (!byId.has(id)) digests.delete(id);
    return [...byId.values()];
  }

  async function digestOf({ id, updatedAt, input }: RunSummary): Promise<Digest> {
    const known = digests.get(id);
    if (known?.updatedAt === updatedAt) return known.digest;
    // A run that can't be read is still found by its summary.
    const { steps = [] } = (await runs.read(id).catch(() => undefined)) ?? {};
    const context = standingOf(steps)[0]?.context;
    const attachments = context?.background.attachments ?? runs.recording(id)?.watched.options.attachments ?? [];
    const digest = {
      id,
      input: context?.run.input ?? input,
      answer: context?.outcome?.answer,
      files: attachments.map(({ name }) => name),
      actions: steps.flatMap(({ events }) => events.flatMap((event) => (event.type === 'action' ? event.name : []))),
    };
    digests.set(id, { updatedAt, digest });
    return digest;
  }

  async function readThread(id: string): Promise<ThreadRun[]> {
    const inThread = (await all()).filter(({ thread }) => thread === id).reverse();
    const entries = (await runs.store?.readThread(id)) ?? [];
    const kept = new Set(threadOf(id, entries).messages.map(({ runId }) => runId));
    const said = await Promise.all(inThread.sort((a, b) => a.startedAt - b.startedAt).map(digestOf));
    const entriesByRun = byRun(entries.filter(({ kind }) => kind !== 'withdrawal'));
    return said.map((digest) => ({
      ...digest,
      messages: threadOf(id, entriesByRun.get(digest.id) ?? []).messages,
      withdrawn: entriesByRun.has(digest.id) && !kept.has(digest.id),
    }));
  }

  return {
    async search(text) {
      const words = text.toLowerCase().split(/\s+/);
      const ids: string[] = [];
      for (const run of await all()) {
        const { input, answer, files, actions } = await digestOf(run);
        const parts = [run.id, run.loop, run.status, run.thread, input, answer, ...files, ...new Set(actions)];
        const searched = parts.join(' ').toLowerCase();
        if (words.every((word) => searched.includes(word))) ids.push(run.id);
      }
      return ids;
    },
    run: (id) => runs.read(id),
    thread: readThread,
    async case(id) {
      const run = await runs.read(id);
      const said = run.summary.thread === undefined ? [] : await readThread(run.summary.thread);
      const place = said.findIndex((digest) => digest.id === id);
      const before = said.filter(({ withdrawn }, index) => index < place && !withdrawn);
      const earlier = await Promise.all(
        before.map(async (digest) => standingOf((await runs.read(digest.id)).steps)[0]),
      );
      const loop = runs.recording(id)?.watched.loop;
      return writeCase(
        run,
        earlier.flatMap((last) => last?.context ?? []),
        loop && loopSpecOf(loop).redact,
      );
    },
    async file(text) {
      const [id, sha256] = [text.slice(0, text.lastIndexOf(' ')), text.slice(text.lastIndexOf(' ') + 1)];
      const kept = await runs.store?.readBlob(sha256);
      if (kept) return toBase64(kept);
      // An attachment's bytes stay where they came from, and may have changed since.
      const records = standingOf((await runs.read(id)).steps)[0]?.context.background.attachments ?? [];
      const reopened = records.flatMap(({ ref, sha256: hash }) => (ref && hash === sha256 ? fileAttachment(ref) : []));
      for (const attachment of [...(runs.recording(id)?.watched.options.attachments ?? []), ...reopened]) {
        const bytes = await bytesOf(attachment).catch(() => undefined);
        if (bytes && (await sha256Of(bytes)) === sha256) return toBase64(bytes);
      }
      return null;
    },
    models: async (id) => (await models?.(await runs.read(id))) ?? [],
  };
}
