// An assistant's message in a thread, drawn from its parts. Unlike a product's page, it hides none of them.
import type { ReactNode } from 'react';
import type { AssistantMessage } from '../../../src/store/thread/messages.js';
import type { ActionPart, MessagePart } from '../../../src/store/thread/parts.js';
import { Params } from '../controls/params.js';
import { Fold } from '../parts/fold.js';
import { Markdown } from '../parts/markdown.js';
import { Text } from '../parts/text.js';

export function Reply({ message: { parts, error } }: { message: AssistantMessage }): ReactNode {
  return (
    <>
      {parts.map((part, index) => (
        <Part key={index} part={part} />
      ))}
      {error && (
        <p className="callout" data-tone="fault">
          {error.name}: {error.message}
        </p>
      )}
    </>
  );
}

function Part({ part }: { part: MessagePart }): ReactNode {
  switch (part.type) {
    case 'text':
      return <Markdown text={part.text} />;
    case 'reasoning':
      return <Fold title={<span className="faint">Reasoning</span>}>{() => <Text text={part.text} prose />}</Fold>;
    case 'source':
      return (
        <p className="faint">
          Source: {part.title} {part.url}
        </p>
      );
    case 'question':
      return (
        <div className="callout" data-tone="wait">
          <Text text={part.text} prose />
          {part.answer === undefined ? <i>Not answered</i> : <Text text={`Answer: ${part.answer}`} prose />}
        </div>
      );
    case 'action':
      return <Call part={part} />;
  }
}

function Call({ part: { name, status, params, result, approval } }: { part: ActionPart }): ReactNode {
  const title = (
    <>
      <code>{name}</code> <span className="tag">{status}</span>
    </>
  );
  const details = Object.entries({ params, result, reason: approval?.reason }).filter(
    ([, value]) => value !== undefined,
  );
  return <Fold title={title}>{() => <Params value={Object.fromEntries(details)} />}</Fold>;
}
