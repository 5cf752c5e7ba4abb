import { type ReactNode, useMemo } from 'react';
import type { Prompt } from '../../../machines/prompt.js';
import { count, plural, turnName } from '../format.js';
import { Fold, Paged } from '../parts/fold.js';
import { CopyButton } from '../parts/text.js';
import { asksModel, requestBefore } from '../replay/attempts.js';
import { contextAt, type Frame } from '../replay/replay.js';
import { type Section, sectionsOf } from '../replay/sections.js';
import { lastUpTo } from '../replay/up-to.js';
import type { View } from '../view.js';
import { MessagePart } from './message-part.js';

const SHOWN_PARTS = 20;

const MEANINGS = {
  system: 'instruction and actions',
  tools: 'tools or schema',
  input: 'what the run starts from',
  history: 'earlier turns',
  tail: 'this turn only',
};

export type Request = { readonly prompt: Prompt; readonly sections: readonly Section[]; readonly earlier?: Frame };

export function useRequest(frame: Frame | undefined): Request | undefined {
  return useMemo(() => {
    const prompt = frame && contextAt(frame).prompt;
    if (!frame || !prompt) return undefined;
    const earlier = requestBefore(frame);
    return { prompt, earlier, sections: sectionsOf(prompt, (earlier && contextAt(earlier).prompt) ?? undefined) };
  }, [frame]);
}

export function PromptPanel({ view: { frame, cursor, seek } }: { view: View }): ReactNode {
  const { turn } = frame;
  const requests = turn.frames.filter(asksModel);
  const asking = lastUpTo(requests, cursor) ?? requests[0];
  const request = useRequest(asking);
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
        {prompt.earlier &&
          ` The ${plural(prompt.earlier.messages, 'message')} of the earlier conversation that followed the system's are left out here.`}
        {earlier &&
          ` Changes are since ${earlier.turn === turn ? 'the attempt before' : `turn ${earlier.turn.number}`}.`}
      </p>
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
  if (name !== 'history') {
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
