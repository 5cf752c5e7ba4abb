// A streaming chat-completions server on loopback, in a process of its own so that its CPU isn't counted.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import { answer, listWords, longText, thought } from './work.mjs';

const MS_A_CHUNK = 20;

let held = [];
let replies = 0;
/** The prompts of the chat so far, each as one text. */
const prompts = [];

function event(delta, finish = null) {
  const choices = delta ? [{ index: 0, delta, finish_reason: finish }] : [];
  const usage = delta ? undefined : { prompt_tokens: 0, completion_tokens: 30, total_tokens: 30 };
  return `data: ${JSON.stringify({ id: `chatcmpl-${replies}`, object: 'chat.completion.chunk', created: 1, model: 'bench', choices, usage })}\n\n`;
}

const pieces = (text, size) => text.match(new RegExp(`[^]{1,${size}}`, 'g'));
const inParts = (text, parts) => pieces(text, Math.ceil(text.length / parts));

function callOf({ model, messages }) {
  const [kind, size] = model.split('-');
  // Each message of a chat gets a call, and then its answer.
  if (kind === 'chat')
    return prompts.length % 2 === 1
      ? { step: prompts.length, name: 'add', args: { a: prompts.length, b: 1 } }
      : undefined;
  const step = messages.filter(({ role }) => role === 'assistant').length + 1;
  if (kind === 'parallel' && step === 1) return { step, name: 'add', args: { a: 1, b: 2 }, times: Number(size) };
  if (kind === 'field' && step === 1) return { step, name: 'save', args: { text: longText(Number(size)) } };
  return kind === 'steps' && step < Number(size) ? { step, name: 'add', args: { a: 100 + step, b: 2000 } } : undefined;
}

function* withTools(call) {
  yield event({ role: 'assistant', content: thought[0] });
  for (const content of thought.slice(1)) yield event({ content });
  for (let index = 0; call && index < (call.times ?? 1); index++) {
    const text = JSON.stringify(index === 0 ? call.args : { ...call.args, a: 1 + index });
    yield event({
      tool_calls: [
        { index, id: `call_${call.step + index}`, type: 'function', function: { name: call.name, arguments: '' } },
      ],
    });
    for (const part of call.name === 'save' ? pieces(text, 4) : inParts(text, 7))
      yield event({ tool_calls: [{ index, function: { arguments: part } }] });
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

function* asWords(count) {
  for (const content of listWords(count)) yield event({ content });
  yield event({}, 'stop');
}

const server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
  const body = await json(request);
  const [kind, size, msApart] = body.model.split('-');
  if (kind === 'chat') prompts.push(JSON.stringify([body.tools, body.messages]));
  const reply = async () => {
    replies++;
    if (kind === 'paced') await setTimeout(Number(size));
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    const chunks = kind === 'words' ? asWords(Number(size)) : (body.tools ? withTools : asText)(callOf(body));
    for (const chunk of chunks) {
      response.write(chunk);
      if (kind === 'paced') await setTimeout(MS_A_CHUNK);
      if (kind === 'words') await setTimeout(Number(msApart));
    }
    response.end(`${event()}data: [DONE]\n\n`);
  };
  if (kind !== 'hold') return reply();
  if (held.push(reply) === Number(size)) process.send({ held: held.length });
});

process.on('message', (message) => {
  if (message === 'count') return server.getConnections((_, sockets) => process.send({ sockets }));
  if (message === 'prompts') return process.send({ prompts: prompts.splice(0) });
  for (const reply of held) reply();
  held = [];
});
process.on('disconnect', () => process.exit());
server.listen({ port: 0, host: '127.0.0.1', backlog: 2_048 }, () =>
  process.send({ baseURL: `http://127.0.0.1:${server.address().port}/v1` }),
);
