// A streaming chat-completions server on loopback, in a process of its own so that its CPU isn't counted.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { answer, longText, thought } from './work.mjs';

let held = [];
let replies = 0;

function event(delta, finish = null) {
  const choices = delta ? [{ index: 0, delta, finish_reason: finish }] : [];
  const usage = delta ? undefined : { prompt_tokens: 0, completion_tokens: 30, total_tokens: 30 };
  return `data: ${JSON.stringify({ id: `chatcmpl-${replies}`, object: 'chat.completion.chunk', created: 1, model: 'bench', choices, usage })}\n\n`;
}

const pieces = (text, size) => text.match(new RegExp(`[^]{1,${size}}`, 'g'));
const inParts = (text, parts) => pieces(text, Math.ceil(text.length / parts));

function callOf({ model, messages }) {
  const [kind, size] = model.split('-');
  const step = messages.filter(({ role }) => role === 'assistant').length + 1;
  if (kind === 'field' && step === 1) return { step, name: 'save', args: { text: longText(Number(size)) } };
  return kind === 'steps' && step < Number(size) ? { step, name: 'add', args: { a: 100 + step, b: 2000 } } : undefined;
}

function* withTools(call) {
  yield event({ role: 'assistant', content: thought[0] });
  for (const content of thought.slice(1)) yield event({ content });
  if (call) {
    const text = JSON.stringify(call.args);
    yield event({
      tool_calls: [
        { index: 0, id: `call_${call.step}`, type: 'function', function: { name: call.name, arguments: '' } },
      ],
    });
    for (const part of call.name === 'save' ? pieces(text, 4) : inParts(text, 7))
      yield event({ tool_calls: [{ index: 0, function: { arguments: part } }] });
  }
  yield event({}, call ? 'tool_calls' : 'stop');
}

/** The same choice under loopchart's default protocol, in as many chunks. */
function* asText(call) {
  const reply = call
    ? { '@action': call.name, human_readable_thought: answer, ...call.args }
    : { '@action': 'directly_answer', answer_payload: answer };
  const text = JSON.stringify(reply);
  for (const content of call?.name === 'save' ? pieces(text, 4) : inParts(text, 28)) yield event({ content });
  yield event({}, 'stop');
}

const server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
  const body = await json(request);
  const reply = () => {
    replies++;
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const chunk of (body.tools ? withTools : asText)(callOf(body))) response.write(chunk);
    response.end(`${event()}data: [DONE]\n\n`);
  };
  if (!body.model.startsWith('hold')) return reply();
  if (held.push(reply) === Number(body.model.split('-')[1])) process.send({ held: held.length });
});

process.on('message', (message) => {
  if (message === 'count') return server.getConnections((_, sockets) => process.send({ sockets }));
  for (const reply of held) reply();
  held = [];
});
process.on('disconnect', () => process.exit());
server.listen({ port: 0, host: '127.0.0.1', backlog: 2_048 }, () =>
  process.send({ baseURL: `http://127.0.0.1:${server.address().port}/v1` }),
);
