// Conversations from τ-bench's historical trajectories, as work for an engine to repeat.
import { readFileSync } from 'node:fs';

const CLOSING = 'Thank you. Goodbye.';

/**
 * A conversation is a list of exchanges: the user's `text`, and the `steps` that answer it. A step is a `call` with its
 * `result`, or the answer. A recording that ends on a result gets a closing answer, and a last message with no reply is left out.
 */
export function readRecordings(path) {
  const recordings = JSON.parse(readFileSync(path, 'utf8')).map(({ traj }) => traj);
  const conversations = recordings.map((messages) => {
    const exchanges = [];
    for (const { role, content, tool_calls: calls } of messages) {
      const steps = exchanges.at(-1)?.steps;
      if (role === 'user') exchanges.push({ text: content, steps: [] });
      if (role === 'assistant')
        steps.push({ text: content ?? '', call: calls && { id: calls[0].id, ...calls[0].function } });
      if (role === 'tool') steps.at(-1).result = content;
    }
    for (const { steps } of exchanges) if (steps.at(-1)?.call) steps.push({ text: CLOSING });
    return exchanges.filter(({ steps }) => steps.length > 0);
  });
  const calls = conversations.flat().flatMap(({ steps }) => steps.filter(({ call }) => call));
  return { instruction: recordings[0][0].content, tools: inferTools(calls), conversations, calls };
}

/** One message, answered by the recorded calls that have the largest results, in their recorded order. */
export function longRun({ calls }, turns) {
  const largest = new Set(calls.toSorted((a, b) => b.result.length - a.result.length).slice(0, turns - 1));
  const steps = calls
    .filter((step) => largest.has(step))
    .map((step, index) => ({ ...step, call: { ...step.call, id: `${step.call.id.slice(0, -3)}${index}` } }));
  return [[{ text: 'Look up all of these bookings and flights.', steps: [...steps, { text: CLOSING }] }]];
}

/** The recordings hold no schemas, so each tool takes the keys that its calls have. */
function inferTools(calls) {
  const tools = new Map();
  for (const { call } of calls) {
    const properties = tools.get(call.name) ?? {};
    for (const [key, value] of Object.entries(JSON.parse(call.arguments)))
      properties[key] = Array.isArray(value) ? { type: 'array', items: { type: 'object' } } : { type: typeof value };
    tools.set(call.name, properties);
  }
  return [...tools].map(([name, properties]) => ({
    name,
    description: `${name.replaceAll('_', ' ')}.`,
    schema: { type: 'object', properties },
  }));
}
