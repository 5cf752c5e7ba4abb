// The least that can do the work: a loop on the openai SDK, with no validation, events or limits.
import OpenAI from 'openai';
import { descriptions, input, instruction } from '../work.mjs';

const tool = (name, properties) => ({
  type: 'function',
  function: {
    name,
    description: descriptions[name],
    parameters: { type: 'object', properties, required: Object.keys(properties) },
  },
});
const tools = [
  tool('add', { a: { type: 'number' }, b: { type: 'number' } }),
  tool('save', { text: { type: 'string' } }),
];

export function create({ baseURL, model, handlers, onText }) {
  const client = new OpenAI({ baseURL, apiKey: 'none', maxRetries: 0 });
  return async () => {
    const messages = [
      { role: 'system', content: instruction },
      { role: 'user', content: input },
    ];
    while (true) {
      let content = '';
      let call;
      for await (const { choices } of await client.chat.completions.create({ model, messages, tools, stream: true })) {
        const { content: text, tool_calls: [part] = [] } = choices[0]?.delta ?? {};
        if (text) onText(text);
        content += text ?? '';
        if (part?.id) call = { id: part.id, type: 'function', function: { ...part.function } };
        else if (part) call.function.arguments += part.function.arguments;
      }
      if (!call) return content;
      const result = handlers[call.function.name](JSON.parse(call.function.arguments));
      messages.push(
        { role: 'assistant', content, tool_calls: [call] },
        { role: 'tool', tool_call_id: call.id, content: result },
      );
    }
  };
}
