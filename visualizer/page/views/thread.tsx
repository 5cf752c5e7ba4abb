// A thread, read as a conversation. Each reply opens its run.
import type { ReactNode } from 'react';
import type { Choice } from '../choice.js';
import { dayOrTime, plural, statusOf } from '../format.js';
import { Markdown } from '../parts/markdown.js';
import { Text } from '../parts/text.js';
import { useQuery } from '../server.js';
import { toneOf } from '../tone.js';
import { Reply } from './reply.js';

export function ThreadView({ choice: { runs, choose }, thread }: { choice: Choice; thread: string }): ReactNode {
  const inThread = runs.filter((run) => run.thread === thread);
  const { value: digests = [], error } = useQuery(
    'thread',
    thread,
    inThread.map(({ status, updatedAt }) => status + updatedAt).join(),
  );
  return (
    <main className="sheet scroll conversation">
      <h1>
        {thread} <span className="faint">{plural(inThread.length, 'run')}</span>
      </h1>
      {error && (
        <p className="callout" data-tone="fault">
          {error}
        </p>
      )}
      {digests.map(({ id, input, answer, files, actions, withdrawn, messages }) => {
        const run = inThread.find((candidate) => candidate.id === id);
        if (!run) return null;
        const steers = messages.filter((message) => message.role === 'user' && message.id !== id);
        const reply = messages.find((message) => message.role === 'assistant');
        return (
          <article key={id} data-future={withdrawn || undefined}>
            <div className="said-by" data-role="user">
              <Text text={input} prose />
              {withdrawn && <span className="tag">withdrawn</span>}
              {files.map((name) => (
                <span key={name} className="tag">
                  {name}
                </span>
              ))}
            </div>
            {steers.map((steer) => (
              <div key={steer.id} className="said-by" data-role="user">
                <Text text={steer.text} prose />
                <span className="tag">steer</span>
              </div>
            ))}
            <div className="said-by" data-role="assistant">
              {reply ? <Reply message={reply} /> : answer && <Markdown text={answer} />}
              <button type="button" className="option" title="Open this run" onClick={() => choose({ run: id })}>
                <span className="pill" data-tone={toneOf(statusOf(run))}>
                  {statusOf(run)}
                </span>
                <b>{run.loop}</b>
                <span className="gist">{actions.join(', ')}</span>
                <time>{dayOrTime(run.startedAt)}</time>
              </button>
            </div>
          </article>
        );
      })}
    </main>
  );
}
