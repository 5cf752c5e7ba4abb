// A loopback provider that plays recorded replies and meters each request. It speaks OpenAI's and Anthropic's formats.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { Meter } from './meter.mjs';

const SENTENCE = 'The agent is working through the request in order, and should go on with the next step.';
/** What a judge says, by the name of loopchart's forge call. */
const verdicts = {
  judge_spin: { reason: SENTENCE, is_spinning: false },
  reflect: { advice: SENTENCE },
  verify_goal: { reason: SENTENCE, met: false },
  summarize_history: { summary: SENTENCE },
};

export async function startProvider() {
  const provider = { meter: new Meter(), script: [], step: undefined, turns: 0, unasked: {} };

  function replyTo({ tools }, blocks) {
    const task = /Task: (\w+)\n/.exec(blocks.find(({ text }) => text.startsWith('system'))?.text)?.[1];
    if (task) provider.unasked[task] = (provider.unasked[task] ?? 0) + 1;
    else [provider.step, provider.turns] = [provider.script.shift(), provider.turns + 1];
    const judged = task && {
      text: '',
      call: { id: 'call_judge', name: task, arguments: JSON.stringify(verdicts[task]) },
    };
    const step = judged ?? provider.step;
    return tools ? step : { text: writeAsText(step, blocks) };
  }

  const server = createServer(async (request, response) => {
    const body = await json(request);
    const isAnthropic = request.url.endsWith('/messages');
    const blocks = splitIntoBlocks(body);
    const reply = replyTo(body, blocks);
    const written = reply.text + (reply.call ? reply.call.name + reply.call.arguments : '');
    const usage = provider.meter[isAnthropic ? 'chargeOnRequest' : 'chargeAutomatic'](blocks, written);
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    const events = (isAnthropic ? anthropicEvents : openaiEvents)(reply, usage);
    response.end(
      events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('') + (isAnthropic ? '' : 'data: [DONE]\n\n'),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => server.close().closeAllConnections();
  return Object.assign(provider, { baseURL: `http://127.0.0.1:${server.address().port}/v1`, close });
}

/** The tools, then each part of each message. Ids are left out, since a model never reads them. */
function splitIntoBlocks({ tools = [], system, messages }) {
  const described = tools.map(({ function: tool, ...own }) => {
    const { name, description, parameters, input_schema } = tool ?? own;
    return { text: JSON.stringify({ name, description, parameters: parameters ?? input_schema }) };
  });
  const said = [...(system ? [{ role: 'system', content: system }] : []), ...messages].flatMap((message) => {
    const calls = (message.tool_calls ?? []).map(({ function: call }) => call.name + call.arguments);
    return [...[message.content || []].flat(), ...calls].map((part, index) => ({
      text: `${index === 0 ? `${message.role}\n` : ''}${textOf(part)}\n`,
      isMarked: part.cache_control !== undefined,
    }));
  });
  return [...described, ...said];
}

function textOf(part) {
  if (typeof part === 'string') return part;
  if (part.type === 'tool_use') return part.name + JSON.stringify(part.input);
  return part.text ?? [part.content].flat().map(textOf).join('');
}

/** A step as loopchart's `text` protocol asks for it. */
function writeAsText({ text, call }, blocks) {
  if (call) {
    const thought = text && { human_readable_thought: text };
    return JSON.stringify({ '@action': call.name, ...thought, ...JSON.parse(call.arguments) });
  }
  const [, nonce] = /USER_QUERY_END_(\w+)\|>/.exec(
    blocks.findLast((block) => block.text.includes('USER_QUERY_END')).text,
  );
  return `{"@action":"directly_answer"}\n<|FINAL_ANSWER_${nonce}|>\n${text}\n<|FINAL_ANSWER_END_${nonce}|>`;
}

function openaiEvents({ text, call }, { input, cached, output }) {
  const { id, ...called } = call ?? {};
  const delta = {
    role: 'assistant',
    content: text,
    tool_calls: call && [{ index: 0, id, type: 'function', function: called }],
  };
  const usage = { prompt_tokens: input, completion_tokens: output, prompt_tokens_details: { cached_tokens: cached } };
  return [
    { choices: [{ index: 0, delta, finish_reason: null }] },
    { choices: [{ index: 0, delta: {}, finish_reason: call ? 'tool_calls' : 'stop' }], usage },
  ];
}

function anthropicEvents({ text, call }, { input, cached, written, output }) {
  const blocks = [
    text && [
      { type: 'text', text: '' },
      { type: 'text_delta', text },
    ],
    call && [
      { type: 'tool_use', id: call.id, name: call.name, input: {} },
      { type: 'input_json_delta', partial_json: call.arguments },
    ],
  ].filter(Boolean);
  const usage = {
    input_tokens: input - cached - written,
    cache_read_input_tokens: cached,
    cache_creation_input_tokens: written,
  };
  return [
    { type: 'message_start', message: { id: 'msg', model: 'claude', role: 'assistant', usage } },
    ...blocks.flatMap(([content_block, delta], index) => [
      { type: 'content_block_start', index, content_block },
      { type: 'content_block_delta', index, delta },
      { type: 'content_block_stop', index },
    ]),
    { type: 'message_delta', delta: { stop_reason: call ? 'tool_use' : 'end_turn' }, usage: { output_tokens: output } },
    { type: 'message_stop' },
  ];
}
