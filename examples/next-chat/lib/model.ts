import type { ModelRequest } from 'loopchart';
import { openaiModel } from 'loopchart/openai';
import { scriptedModel, type Turn } from 'loopchart/testing';

/** Stands in for a model, so that the app runs with no API key. It knows two requests: for mail, and for the weather. */
function reply({ messages }: ModelRequest): Turn {
  // A run that has waited is also told, in the user's role, of the messages that came meanwhile.
  const start = messages.findLastIndex(({ role, content }) => role === 'user' && !content.includes('While you waited'));
  const latest = messages.slice(start);
  const results = latest.filter(({ role }) => role === 'tool').map(({ content }) => content);
  const find = (pattern: RegExp): string | undefined => pattern.exec(results.join('\n'))?.[1];

  if (/\bmail\b/i.test(latest[0]?.content ?? '')) {
    if (results.length === 0) return { action: 'sendMail', params: { to: 'me@example.com', text: 'Pack a raincoat.' } };
    const address = find(/"sentTo": ?"(.*?)"/);
    return { answer: address ? `I sent it to ${address}.` : 'I sent nothing.' };
  }
  if (results.length === 0) return { action: 'locate', thought: 'First I need to know where you are.' };
  if (results.length === 1)
    return [{ action: 'weather', params: { city: find(/"city": ?"(.*?)"/) ?? 'London' } }, { action: 'packingGuide' }];
  return { answer: `${find(/(It is .*?\.)/)} Pack layers and a raincoat.` };
}

const name = process.env.LOOPCHART_MODEL;
export const model = name ? openaiModel({ model: name }) : scriptedModel(reply, { protocol: 'tools' });
