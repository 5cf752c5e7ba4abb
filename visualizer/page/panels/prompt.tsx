import { type ReactNode, useMemo } from 'react';
import { count, plural, turnName } from '../format.js';
import { Fold, Paged } from '../parts/fold.js';
import { CopyButton } from '../parts/text.js';
import { asksModel, requestBefore } from '../replay/attempts.js';
import type { Frame } from '../replay/replay.js';
import { type Doubt, rebuildRequest, type SentPrompt } from '../replay/request.js';
import { type Section, sectionsOf } from '../replay/sections.js';
import { lastUpTo } from '../replay/up-to.js';
import type { View } from '../view.js';
import { MessagePart } from './message-part.js';

const SHOWN_PARTS = 20;

const MEANINGS = {
  system: 'instruction and actions',
  tools: 'tools or schema',
  earlier: 'the conversation before this run',
  input: 'what the run starts from',
  history: 'earlier turns',
  tail: 'this turn only',
};

const DOUBTS: Record<Doubt, string> = {
  changed:
    "This is not exactly what was sent. The conversation has been erased or masked in part since, or this process lacks the loop's redact.",
  unchecked: 'An older release recorded this run, so the earlier messages may be worded otherwise than they were sent.',
};

export type Request = { readonly prompt: SentPrompt; readonly sections: readonly Section[]; readonly earlier?: Frame };

/** Undefined until the run's thread is at hand. */
export function useRequest({ replay, thread }: View, frame: Frame | undefined): Request | undefined {
  const hasBegun = frame?.next !== undefined || replay.pending.length > 0;
  return useMemo(() => {
    if (!frame || !thread) return undefined;
    const earlier = requestBefore(frame);
    const prompt = rebuildRequest(replay, frame, thread);
    return { prompt, earlier, sections: sectionsOf(prompt, earlier && rebuildRequest(replay, earlier, thread)) };
  }, [replay, frame, hasBegun, thread]);
}

export function PromptPanel({ view }: { view: View }): ReactNode {
  const { frame, cursor, seek } = view;
  const { turn } = frame;
  const requests = turn.frames.filter(asksModel);
  const asking = lastUpTo(requests, cursor) ?? requests[0];
  const request = useRequest(view, asking);
  if (asking && !request) return <p className="none">Loading…</p>;
  if (!request) {
    return (
      <p className="none">
        {turn.number === 0
          ? `${turn.actor.loop} sends no prompt before its first turn.`
          : 'This turn has sent no prompt.'}
      </p>
    );
  }
  const { prompt, sections, earlier } = request;
  const { messages, tools, schema } = prompt;
  return (
    <div className="scroll">
      <header>
        <h2>{turnName(turn.number)}</h2>
        {requests.length > 1 &&
          requests.map((other, index) => (
            <button
              type="button"
              key={other.index}
              className="tag"
              aria-pressed={other === asking}
              onClick={() => seek(other.index)}
            >
              attempt {index + 1}
            </button>
          ))}
        <span className="spacer" />
        <CopyButton
          label="Copy the request as JSON"
          text={() => JSON.stringify({ messages, tools, schema }, null, 2)}
        />
      </header>
      <p className="faint">
        About {count(prompt.tokens)} tokens for {prompt.model} ({prompt.protocol} protocol). Sizes are in characters.
        {messages.some(({ files }) => files) && ' Files are named, without their bytes.'}
        {earlier &&
          ` Changes are since ${earlier.turn === turn ? 'the attempt before' : `turn ${earlier.turn.number}`}.`}
      </p>
      {prompt.doubt && (
        <p className="callout" data-tone="wait">
          {DOUBTS[prompt.doubt]}
        </p>
      )}
      <SizeBar sections={sections} />
      {sections.map((section) => (
        <Fold
          key={section.name}
          className="section"
          title={<SectionTitle section={section} />}
          open={section.changed || !earlier}
        >
          {() => <Parts section={section} />}
        </Fold>
      ))}
    </div>
  );
}

export function SizeBar({ sections }: { sections: readonly Section[] }): ReactNode {
  return (
    <span className="size-bar">
      {sections.map(({ name, chars }) => (
        <i
          key={name}
          data-section={name}
          style={{ flexGrow: chars }}
          title={`${name}: ${plural(chars, 'character')}`}
        />
      ))}
    </span>
  );
}

export function Growth({ section: { chars, before, changed } }: { section: Section }): ReactNode {
  if (!before) return null;
  const growth = chars - before.chars;
  return (
    <span className="growth" data-changed={changed || undefined}>
      {!changed ? 'same' : growth === 0 ? 'changed' : `${growth > 0 ? '+' : '−'}${count(Math.abs(growth))}`}
    </span>
  );
}

function SectionTitle({ section }: { section: Section }): ReactNode {
  return (
    <>
      <i className="dot" data-section={section.name} />
      <b>{section.name}</b>
      <span className="gist">{MEANINGS[section.name]}</span>
      <span className="figure">{section.chars.toLocaleString('en')}</span>
      <Growth section={section} />
    </>
  );
}

function Parts({ section: { name, parts, before } }: { section: Section }): ReactNode {
  if (name !== 'history' && name !== 'earlier') {
    const old = before?.parts[0];
    return <MessagePart part={parts[0] ?? { role: old?.role ?? '', text: '' }} before={before && (old?.text ?? '')} />;
  }
  const same = before?.same ?? 0;
  const dropped = (before?.parts.length ?? 0) - same;
  return (
    <>
      {same > 0 && (
        <Fold title={<span className="faint">{plural(same, 'message')} as before</span>}>
          {() => (
            <Paged items={parts.slice(0, same)} size={SHOWN_PARTS}>
              {(part, index) => <MessagePart key={index} part={part} />}
            </Paged>
          )}
        </Fold>
      )}
      {dropped > 0 && <p className="faint">{plural(dropped, 'earlier message')} changed or gone.</p>}
      <Paged items={parts.slice(same)} size={SHOWN_PARTS}>
        {(part, index) => (
          <MessagePart key={index} part={part} before={before && (before.parts[same + index]?.text ?? '')} />
        )}
      </Paged>
    </>
  );
}
