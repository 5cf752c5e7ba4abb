'use client';
import { useChat } from '@ai-sdk/react';
import { lastAssistantMessageIsCompleteWithApprovalResponses, lastAssistantMessageIsCompleteWithToolCalls } from 'ai';
import { type ReactNode, useEffect, useState } from 'react';
import type { ChatMessage } from '../lib/assistant';
import { Part } from './part';

async function loadHistory(id: string): Promise<ChatMessage[]> {
  const response = await fetch(`/api/chat/${encodeURIComponent(id)}`);
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

/** Loads the conversation from the server, and then shows it. */
export function StoredChat({ id }: { id: string }): ReactNode {
  const [history, setHistory] = useState<ChatMessage[] | 'failed'>();
  useEffect(() => {
    loadHistory(id).then(setHistory, () => setHistory('failed'));
  }, [id]);
  if (history === 'failed') return <p role="alert">The conversation could not be loaded.</p>;
  return history && <Chat id={id} history={history} />;
}

/** The SDK's helpers look only at the last message, but a user may answer a card in any. */
function hasAnswerToSend(message: ChatMessage): boolean {
  const alone = { messages: [message] };
  return (
    lastAssistantMessageIsCompleteWithToolCalls(alone) || lastAssistantMessageIsCompleteWithApprovalResponses(alone)
  );
}

function Chat({ id, history }: { id: string; history: ChatMessage[] }): ReactNode {
  const chat = useChat<ChatMessage>({
    id,
    messages: history,
    resume: true,
    sendAutomaticallyWhen: ({ messages }) => messages.some(hasAnswerToSend),
    // If the server has refused an answer, this opens its card again.
    onError: (): void => void loadHistory(id).then(chat.setMessages, console.error),
  });
  const isBusy = chat.status === 'submitted' || chat.status === 'streaming';
  return (
    <main>
      <h1>A day out</h1>
      <div role="log" aria-busy={isBusy}>
        {chat.messages.map(({ id, role, parts }) => (
          <article key={id} className={role}>
            {parts.map((part, index) => (
              <Part key={index} part={part} chat={chat} />
            ))}
          </article>
        ))}
      </div>
      {chat.error && <p role="alert">{chat.error.message}</p>}
      <form action={(form) => void chat.sendMessage({ text: String(form.get('text')) })}>
        <input name="text" aria-label="Message" placeholder="Ask what to pack, or for a mail" required />
        <button type="submit" disabled={isBusy}>
          Send
        </button>
      </form>
    </main>
  );
}
