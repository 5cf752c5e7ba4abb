import type { UseChatHelpers } from '@ai-sdk/react';
import type { ReactNode } from 'react';
import type { ChatMessage } from '../lib/assistant';

type AnyPart = ChatMessage['parts'][number];
type Props<Type = string> = { part: AnyPart & { type: Type }; chat: UseChatHelpers<ChatMessage> };

export function Part({ part, chat }: Props): ReactNode {
  switch (part.type) {
    case 'text':
      return <p>{part.text}</p>;
    case 'source-url':
      return <a href={part.url}>{part.title}</a>;
    case 'tool-weather':
      return (
        <section>
          <h2>Weather in {part.input?.city}</h2>
          {part.output?.celsius.map((degrees) => `${degrees} °C`).join(', ') ?? part.errorText ?? 'Loading…'}
        </section>
      );
    case 'tool-locate':
      return <Locate part={part} chat={chat} />;
    case 'tool-sendMail':
      return <Mail part={part} chat={chat} />;
    default:
      return null;
  }
}

function Locate({ part, chat }: Props<'tool-locate'>): ReactNode {
  function share(): void {
    const city = Intl.DateTimeFormat().resolvedOptions().timeZone.replace(/.*\//, '').replaceAll('_', ' ');
    chat.addToolOutput({ tool: 'locate', toolCallId: part.toolCallId, output: { city } });
  }
  return (
    <section>
      <h2>Your city</h2>
      {part.state === 'input-available' ? (
        <button type="button" onClick={share}>
          Use my time zone
        </button>
      ) : (
        (part.output?.city ?? part.errorText)
      )}
    </section>
  );
}

function Mail({ part, chat }: Props<'tool-sendMail'>): ReactNode {
  if (part.state !== 'approval-requested') {
    const isRefused = part.state === 'output-denied' || part.state === 'output-error';
    return (
      <section>
        <h2>Mail to {part.input?.to}</h2>
        {part.output ? `Sent to ${part.output.sentTo}` : isRefused ? 'Not sent' : 'Sending…'}
      </section>
    );
  }
  const decide = (approved: boolean): void => void chat.addToolApprovalResponse({ id: part.approval.id, approved });
  const approve = (form: FormData): void => {
    // The server runs the call with the input that its part has when it is approved.
    const edited = { ...part, input: { ...part.input, to: String(form.get('to')) } };
    const edit = (one: AnyPart): AnyPart => ('toolCallId' in one && one.toolCallId === part.toolCallId ? edited : one);
    chat.setMessages((messages) => messages.map((message) => ({ ...message, parts: message.parts.map(edit) })));
    decide(true);
  };
  return (
    <section>
      <h2>Send this mail?</h2>
      <p>{part.input.text}</p>
      <form action={approve}>
        <input name="to" type="email" aria-label="To" defaultValue={part.input.to} required />
        <button type="submit">Approve</button>
        <button type="button" onClick={() => decide(false)}>
          Deny
        </button>
      </form>
    </section>
  );
}
