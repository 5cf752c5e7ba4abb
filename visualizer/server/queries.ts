// What the page asks for once, as against what it is fed.

import type { AttachmentRecord } from '../../machines/thread.js';
import { fileAttachment } from '../../src/adapters/node/index.js';
import { toBase64 } from '../../src/define/base64.js';
import type { RunEvent } from '../../src/define/events.js';
import { getLoopSpec } from '../../src/define/loop.js';
import { maskFields } from '../../src/define/secrets/taken.js';
import { hashBytes, readAttachmentBytes } from '../../src/states/work/keep-files.js';
import { screenEntries } from '../../src/states/work/screen.js';
import { readStanding } from '../../src/store/steps.js';
import type { RunSummary, StoredRun } from '../../src/store/store.js';
import { buildThread, groupByRun } from '../../src/store/thread/messages.js';
import { type CaseAttachment, draftCase, lacksOwnFile } from '../case.js';
import type { Runs } from '../live/runs.js';
import type { Digest, ListedRun, Queries, ThreadRun } from '../protocol.js';
import type { Callbacks } from './commands.js';

export type Answers = { [Name in keyof Queries]: (text: string) => Promise<Queries[Name]> };

export function answersOf(runs: Runs, { models }: Callbacks): Answers {
  /** A summary holds only the start of the input, so a run is read whole, once for each change. */
  const digests = new Map<string, { readonly updatedAt: number; readonly digest: Digest }>();

  async function all(): Promise<ListedRun[]> {
    const byId = new Map<string, ListedRun>([...(await runs.stored()).runs, ...runs.live].map((run) => [run.id, run]));
    for (const id of digests.keys()) if (!byId.has(id)) digests.delete(id);
    return [...byId.values()];
  }

  async function digestOf({ id, updatedAt, input }: RunSummary): Promise<Digest> {
    const known = digests.get(id);
    if (known?.updatedAt === updatedAt) return known.digest;
    // A run that can't be read is still found by its summary.
    const { steps = [] } = (await runs.read(id).catch(() => undefined)) ?? {};
    const context = readStanding(steps)[0]?.context;
    const attachments = context?.background.attachments ?? runs.recording(id)?.watched.options.attachments ?? [];
    const events = steps.flatMap((step) => step.events);
    const digest = {
      id,
      input: context?.run.input ?? input,
      answer: context?.outcome?.answer,
      files: attachments.map(({ name }) => name),
      actions: events.flatMap((event) => (event.type === 'action' ? event.name : [])),
      errors: [...new Set(events.flatMap(findErrorText))],
    };
    digests.set(id, { updatedAt, digest });
    return digest;
  }

  async function readThread(id: string): Promise<ThreadRun[]> {
    const inThread = (await all()).filter(({ thread }) => thread === id).reverse();
    const entries = await runs.readThread(id);
    const kept = new Set(buildThread(id, entries).messages.map(({ runId }) => runId));
    const said = await Promise.all(inThread.sort((a, b) => a.startedAt - b.startedAt).map(digestOf));
    const entriesByRun = groupByRun(entries.filter(({ kind }) => kind !== 'withdrawal'));
    return said.map((digest) => ({
      ...digest,
      messages: buildThread(id, entriesByRun.get(digest.id) ?? []).messages,
      withdrawn: entriesByRun.has(digest.id) && !kept.has(digest.id),
    }));
  }

  async function readFile(run: StoredRun, sha256: string): Promise<Uint8Array | undefined> {
    const kept = await runs.store?.readBlob(sha256);
    if (kept) return kept;
    // An attachment's bytes stay where they came from, and may have changed since.
    const reopened = listAttachments(run).flatMap(({ ref, sha256: hash }) =>
      ref && hash === sha256 ? fileAttachment(ref) : [],
    );
    for (const attachment of [...(runs.recording(run.summary.id)?.watched.options.attachments ?? []), ...reopened]) {
      const bytes = await readAttachmentBytes(attachment).catch(() => undefined);
      if (bytes && (await hashBytes(bytes)) === sha256) return bytes;
    }
    return undefined;
  }

  function gatherAttachments(run: StoredRun): Promise<CaseAttachment[]> {
    const live = runs.recording(run.summary.id)?.watched.options.attachments ?? [];
    // A run with no store keeps no record of them.
    const all = listAttachments(run).length > 0 ? listAttachments(run) : live;
    return Promise.all(
      all.map(async (attachment) => {
        if (!lacksOwnFile(attachment)) return attachment;
        const bytes = await ('open' in attachment ? readAttachmentBytes(attachment) : readFile(run, attachment.sha256));
        if (!bytes)
          throw new Error(`The content of "${attachment.name}" is no longer at hand, so the case couldn't be run.`);
        return { ...attachment, bytes };
      }),
    );
  }

  return {
    async search(text) {
      const words = text.toLowerCase().split(/\s+/);
      const ids: string[] = [];
      for (const run of await all()) {
        const { input, answer, files, actions, errors } = await digestOf(run);
        const { case: example, variant } = Object(run.meta?.eval);
        const names = [
          run.id,
          run.loop,
          run.interrupted ? 'interrupted' : run.status,
          run.reason,
          run.thread,
          example,
          variant,
        ];
        const parts = [...names, input, answer, ...files, ...new Set(actions), ...errors];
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
        before.map(async (digest) => readStanding((await runs.read(digest.id)).steps)[0]),
      );
      const loop = runs.recording(id)?.watched.loop;
      const contexts = earlier.flatMap((last) => last?.context ?? []);
      return draftCase(run, contexts, loop && getLoopSpec(loop).redact, await gatherAttachments(run));
    },
    async conversation(id) {
      const { thread, earlier } = runs.recording(id)?.summary ?? (await runs.store?.readSummary(id)) ?? {};
      if (thread === undefined || !earlier) return [];
      const entries = await runs.readThread(thread, { from: earlier.from });
      const kept = await runs.readThread(thread, { kind: 'secrets' });
      const secrets = kept.flatMap((entry) => (entry.kind === 'secrets' ? entry.values : []));
      const loop = runs.recording(id)?.watched.loop;
      const { mask } = screenEntries(entries, loop ? [getLoopSpec(loop)] : [], secrets);
      return mask ? maskFields(entries, mask) : entries;
    },
    async file(text) {
      const [id, sha256] = [text.slice(0, text.lastIndexOf(' ')), text.slice(text.lastIndexOf(' ') + 1)];
      const bytes = await readFile(await runs.read(id), sha256);
      return bytes ? toBase64(bytes) : null;
    },
    models: async (id) => (await models?.(await runs.read(id))) ?? [],
  };
}

function listAttachments({ steps }: StoredRun): readonly AttachmentRecord[] {
  return readStanding(steps)[0]?.context.background.attachments ?? [];
}

function findErrorText(event: RunEvent): string | [] {
  if (event.type === 'retry') return event.reason;
  return 'error' in event && event.error ? `${event.error.name}: ${event.error.message}` : [];
}
