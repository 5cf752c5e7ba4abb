// Builds the attributes of spans, under the names of OpenTelemetry's GenAI conventions.
import type { Attributes } from '@opentelemetry/api';
import type { Json } from '../../../machines/json.js';
import type { Usage } from '../../../machines/outcome.js';
import type { Message, RawReply, ToolCall } from '../../../machines/prompt.js';
import type { RunEventOf } from '../../define/events.js';
import { RunSecrets } from '../../define/secrets/run-secrets.js';

export function describeUsage(usage: Usage | undefined): Attributes {
  return {
    'gen_ai.usage.input_tokens': usage?.input,
    'gen_ai.usage.output_tokens': usage?.output,
    'gen_ai.usage.cache_read.input_tokens': usage?.cached,
    'gen_ai.usage.cache_write.input_tokens': usage?.cacheWrite,
    'loopchart.usage.usd': usage?.usd,
    'loopchart.usage.estimated': usage?.estimated,
  };
}

export function describeCall(call: RunEventOf<'model.call'>): Attributes {
  const { model, forge, finish, firstTokenMs, usage, response, server } = call;
  return {
    'gen_ai.request.model': model,
    'gen_ai.response.model': response?.model,
    'gen_ai.response.id': response?.id,
    'server.address': server?.address,
    'server.port': server?.port,
    'gen_ai.response.finish_reasons': finish && [finish],
    'gen_ai.response.time_to_first_chunk': firstTokenMs === undefined ? undefined : firstTokenMs / 1000,
    'loopchart.forge.name': forge,
    ...describeUsage(usage),
  };
}

export function describeInput(messages: readonly Message[]): Attributes {
  const partsOf = (message: Message): Json[] =>
    message.role === 'tool'
      ? [{ type: 'tool_call_response', id: message.callId, response: message.content }]
      : buildParts(message.content, message.role === 'assistant' ? message.calls : undefined);
  const written = maskValue(messages).map((message) => ({ role: message.role, parts: partsOf(message) }));
  return { 'gen_ai.input.messages': JSON.stringify(written) };
}

export function describeOutput({ text, calls, finish = 'stop' }: RawReply): Attributes {
  const written = [
    { role: 'assistant', parts: buildParts(...maskValue([text, calls] as const)), finish_reason: finish },
  ];
  return { 'gen_ai.output.messages': JSON.stringify(written) };
}

/** An action's params or result, as JSON. */
export function serializeData(data: unknown): string {
  return JSON.stringify(maskValue({ data }).data);
}

export function maskValue<Value>(value: Value): Value {
  return new RunSecrets().learn(value).mask(value);
}

function buildParts(content: string, calls: readonly ToolCall[] = []): Json[] {
  return [...(content ? [{ type: 'text', content }] : []), ...calls.map((call) => ({ type: 'tool_call', ...call }))];
}
