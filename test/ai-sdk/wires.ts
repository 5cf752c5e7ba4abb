// Each provider's real package, and a loopback server that speaks its wire format.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { crc32 } from 'node:zlib';
import { createAmazonBedrock } from '@ai-sdk/amazon-bedrock';
import { createAnthropic } from '@ai-sdk/anthropic';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createOpenAI } from '@ai-sdk/openai';
import { aiSdkModel } from 'loopchart/ai-sdk';
import { onTestFinished } from 'vitest';
import { responsesEvents } from '../openai/responses-events.js';

/** A reply, in no one's format. Every wire counts 1,000 tokens in, 600 of them cached, and 50 out. */
export interface Reply {
  thinking?: string;
  /** `SIGNED` unless set. */
  signature?: string;
  /** The prompt's tokens, in place of 1,000. */
  input?: number;
  text?: string;
  calls?: { id: string; name: string; args: object }[];
  finish?: 'length' | 'refused';
}

const halves = (text: string) => [text.slice(0, text.length / 2), text.slice(text.length / 2)];
export const sse = (event) => `${event.type ? `event: ${event.type}\n` : ''}data: ${JSON.stringify(event)}\n\n`;
const stopReason = ({ finish, calls }: Reply, refused: string) =>
  ({ length: 'max_tokens', refused })[finish] ?? (calls ? 'tool_use' : 'end_turn');

/** One message of Amazon's binary event stream. */
function frame([name, payload], kind = 'event') {
  const headers = Buffer.concat(
    Object.entries({ ':message-type': kind, [`:${kind}-type`]: name }).map(([key, value]) =>
      Buffer.from([key.length, ...Buffer.from(key), 7, 0, value.length, ...Buffer.from(value)]),
    ),
  );
  const bytes = Buffer.concat([Buffer.alloc(12), headers, Buffer.from(JSON.stringify(payload)), Buffer.alloc(4)]);
  bytes.writeUInt32BE(bytes.length, 0);
  bytes.writeUInt32BE(headers.length, 4);
  bytes.writeUInt32BE(crc32(bytes.subarray(0, 8)), 8);
  bytes.writeUInt32BE(crc32(bytes.subarray(0, -4)), bytes.length - 4);
  return bytes;
}

export const wires = {
  anthropic: {
    connect: (baseURL) => createAnthropic({ baseURL, apiKey: 'key' })('claude-sonnet-4-5'),
    chunks(reply: Reply) {
      const { thinking, text, calls = [], input = 1000 } = reply;
      const blocks = [
        thinking && [
          { type: 'thinking', thinking: '' },
          ...halves(thinking).map((piece) => ({ type: 'thinking_delta', thinking: piece })),
          { type: 'signature_delta', signature: reply.signature ?? 'SIGNED' },
        ],
        thinking && [{ type: 'redacted_thinking', data: 'REDACTED' }],
        text && [{ type: 'text', text: '' }, ...halves(text).map((piece) => ({ type: 'text_delta', text: piece }))],
        ...calls.map(({ id, name, args }) => [
          { type: 'tool_use', id, name, input: {} },
          ...halves(JSON.stringify(args)).map((partial_json) => ({ type: 'input_json_delta', partial_json })),
        ]),
      ].filter(Boolean);
      const usage = { input_tokens: input - 900, cache_read_input_tokens: 600, cache_creation_input_tokens: 300 };
      return [
        { type: 'message_start', message: { id: 'r1', model: 'claude-sonnet-4-5', role: 'assistant', usage } },
        ...blocks.flatMap(([content_block, ...deltas], index) => [
          { type: 'content_block_start', index, content_block },
          ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
          { type: 'content_block_stop', index },
        ]),
        { type: 'message_delta', delta: { stop_reason: stopReason(reply, 'refusal') }, usage: { output_tokens: 50 } },
        { type: 'message_stop' },
      ].map(sse);
    },
    overloaded: sse({ type: 'error', error: { type: 'overloaded_error', message: 'Overloaded' } }),
    error: (message) => ({ type: 'error', error: { type: 'invalid_request_error', message } }),
    tooLong: 'prompt is too long: 213462 tokens > 200000 maximum',
  },
  google: {
    connect: (baseURL) => createGoogleGenerativeAI({ baseURL, apiKey: 'key' })('gemini-3-pro-preview'),
    chunks({ thinking, text, calls = [], finish, signature = 'SIGNED', input = 1000 }: Reply) {
      const parts = [
        ...(thinking ? halves(thinking).map((piece) => ({ text: piece, thought: true })) : []),
        ...(text ? halves(text).map((piece) => ({ text: piece })) : []),
        ...(thinking && calls.length === 0 ? [{ text: '', thoughtSignature: signature }] : []),
        ...calls.map(({ name, args }, index) => ({
          functionCall: { name, args },
          ...(thinking && index === 0 && { thoughtSignature: signature }),
        })),
      ];
      const finishReason = { length: 'MAX_TOKENS', refused: 'SAFETY' }[finish] ?? 'STOP';
      const usageMetadata = { promptTokenCount: input, cachedContentTokenCount: 600, candidatesTokenCount: 50 };
      return [
        ...parts.map((part) => ({ responseId: 'r1', candidates: [{ content: { role: 'model', parts: [part] } }] })),
        { candidates: [{ finishReason }], usageMetadata },
      ].map(sse);
    },
    overloaded: sse({ error: { code: 503, message: 'Overloaded', status: 'UNAVAILABLE' } }),
    error: (message, code) => ({ error: { code, message, status: 'INVALID_ARGUMENT' } }),
    tooLong: 'The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).',
  },
  bedrock: {
    connect: (baseURL) =>
      createAmazonBedrock({ baseURL, apiKey: 'key', region: 'us-east-1' })('us.anthropic.claude-sonnet-4-5-v1:0'),
    chunks(reply: Reply) {
      const { thinking, text, calls = [] } = reply;
      const blocks = [
        thinking && {
          deltas: [...halves(thinking).map((piece) => ({ text: piece })), { signature: 'SIGNED' }].map(
            (reasoningContent) => ({ reasoningContent }),
          ),
        },
        text && { deltas: halves(text).map((piece) => ({ text: piece })) },
        ...calls.map(({ id, name, args }) => ({
          start: { toolUse: { toolUseId: id, name } },
          deltas: halves(JSON.stringify(args)).map((input) => ({ toolUse: { input } })),
        })),
      ].filter(Boolean);
      const cache = { cacheReadInputTokens: 600, cacheWriteInputTokens: 300 };
      return [
        ['messageStart', { role: 'assistant' }],
        ...blocks.flatMap(({ start, deltas }, contentBlockIndex) => [
          ...(start ? [['contentBlockStart', { contentBlockIndex, start }]] : []),
          ...deltas.map((delta) => ['contentBlockDelta', { contentBlockIndex, delta }]),
          ['contentBlockStop', { contentBlockIndex }],
        ]),
        ['messageStop', { stopReason: stopReason(reply, 'guardrail_intervened') }],
        ['metadata', { usage: { inputTokens: 100, outputTokens: 50, totalTokens: 1050, ...cache } }],
      ].map((event) => frame(event));
    },
    overloaded: frame(['serviceUnavailableException', { message: 'Overloaded' }], 'exception'),
    error: (message) => ({ message }),
    tooLong: 'Input is too long for requested model.',
  },
  openai: {
    connect: (baseURL) => createOpenAI({ baseURL, apiKey: 'key' })('gpt-6-astra'),
    chunks: (reply: Reply) => responsesEvents(reply).map(sse),
    overloaded: sse({
      type: 'error',
      sequence_number: 9,
      error: { type: 'server_error', code: 'server_error', message: 'Overloaded' },
    }),
    error: (message) => ({ error: { message, type: 'invalid_request_error', param: null, code: null } }),
    tooLong: 'Your input exceeds the context window of this model.',
  },
  /** Chat completions, with reasoning as OpenRouter passes it on. */
  chat: {
    chunks({ thinking, signature = 'SIGNED', text, calls }: Reply) {
      const delta = {
        role: 'assistant',
        content: text,
        reasoning_details: thinking && [{ type: 'reasoning.text', text: thinking, signature }],
        tool_calls: calls?.map(({ id, name, args }, index) => ({
          index,
          id,
          type: 'function',
          function: { name, arguments: JSON.stringify(args) },
        })),
      };
      return [
        sse({ choices: [{ index: 0, delta, finish_reason: calls ? 'tool_calls' : 'stop' }] }),
        'data: [DONE]\n\n',
      ];
    },
    error: (message) => ({ error: { message } }),
  },
};

export type Provider = keyof typeof wires;
export const providers: Provider[] = ['anthropic', 'google', 'bedrock', 'openai'];

export const chunksOf = (provider: Provider, reply: Reply) => wires[provider].chunks(reply);

/** A `Reply`, an error `{ status, body, headers }`, or raw `{ chunks, end }`: in a list, or for each request's body. */
export async function listen(provider: Provider, script: object[] | ((body) => object)) {
  const requests = [];
  const left = Array.isArray(script) ? [...script] : [];
  const nextStep = Array.isArray(script) ? () => left.shift() : script;
  const server = createServer(async (request, response) => {
    const closed = once(response, 'close');
    requests.push({ url: request.url, headers: request.headers, body: await json(request), closed });
    const step = nextStep(requests.at(-1).body) ?? {
      status: 400,
      body: wires[provider].error('The script has ended.', 400),
    };
    if (step.status) {
      response.writeHead(step.status, { 'content-type': 'application/json', ...step.headers });
      return response.end(JSON.stringify(step.body ?? {}));
    }
    response.writeHead(200, { 'content-type': 'text/event-stream', 'x-amzn-requestid': 'r1' }).flushHeaders();
    for (const chunk of step.chunks ?? chunksOf(provider, step))
      await new Promise((sent) => response.write(chunk, sent));
    if (step.end === 'reset') response.destroy();
    else if (step.end !== 'hang') response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => void server.close().closeAllConnections();
  onTestFinished(close);
  const { port } = server.address();
  return { requests, port, baseURL: `http://127.0.0.1:${port}/v1`, close };
}

export async function serve(provider: Provider, script: object[], options = {}) {
  const server = await listen(provider, script);
  return { ...server, model: aiSdkModel(wires[provider].connect(server.baseURL), options) };
}
