// The SDK refuses a whole answer for one faulty part: a list for one sloppy tool, or the result of a call that has
// already taken effect. So answers are mended before the SDK reads them.
import type { JSONRPCMessage, RequestId, Transport } from '@modelcontextprotocol/client';
import * as v from 'valibot';
import { isJsonObject, type Json, type JsonObject } from '../../../machines/json.js';
import { toFailure } from '../../define/json/failure.js';
import { listIn, objectIn } from '../../define/json/loose-json.js';
import { asOneObject } from '../../define/schema/one-object.js';
import { compileShape } from '../../define/schema/schema.js';
import { clip } from '../../model/prompt/text.js';
import { mendSchema } from './mend-schema.js';

const MAX_QUOTED_CHARS = 200;

const text = v.fallback(v.optional(v.string()), undefined);
const bytes = v.pipe(v.string(), v.check(isBase64));
const block = v.variant('type', [
  v.object({ type: v.literal('text'), text: v.string() }),
  v.object({ type: v.picklist(['image', 'audio']), data: bytes, mimeType: v.string() }),
  v.object({ type: v.literal('resource_link'), uri: v.string(), name: v.string(), description: text }),
  v.object({
    type: v.literal('resource'),
    resource: v.union([
      v.object({ uri: v.string(), text: v.string() }),
      v.object({ uri: v.string(), mimeType: text, blob: bytes }),
    ]),
  }),
]);

/** Marks a request as ours, so that a user's own requests on the same client are left alone. It isn't sent. */
const OURS = { relatedRequestId: 'loopchart' };
const watched = new WeakSet<Transport>();

/** Returns request options with which the answer to a `tools/list` or a `tools/call` on this transport is mended. */
export function mendAnswersOn(transport: Transport | undefined): typeof OURS {
  if (!transport || watched.has(transport)) return OURS;
  watched.add(transport);
  const menders = new Map<RequestId | undefined, (result: JsonObject) => JsonObject>();
  const { send, onmessage } = transport;
  transport.send = (message, options) => {
    if ('method' in message && 'id' in message && options?.relatedRequestId === OURS.relatedRequestId)
      menders.set(message.id, message.method === 'tools/list' ? mendList : mendResult);
    return send.call(transport, message, options);
  };
  transport.onmessage = (message, extra) => {
    if ('method' in message) return onmessage?.(message, extra);
    const mend = menders.get(message.id);
    menders.delete(message.id);
    const mended = mend && 'result' in message ? { ...message, result: mend(message.result as JsonObject) } : message;
    return onmessage?.(mended as JSONRPCMessage, extra);
  };
  return OURS;
}

/** Mends a list of tools. It adds the field `leftOut`, with the reason for each tool that couldn't be mended. */
function mendList(result: JsonObject): JsonObject {
  if (!Array.isArray(result.tools)) return result;
  const leftOut: string[] = [];
  const tools = listIn(result.tools).flatMap((tool) => {
    try {
      return [mendTool(objectIn(tool))];
    } catch (thrown) {
      const name = clip(JSON.stringify(String(objectIn(tool).name ?? '')), MAX_QUOTED_CHARS);
      leftOut.push(`its tool ${name} is left out, since ${toFailure(thrown).message}`);
      return [];
    }
  });
  return { ...result, tools, leftOut, nextCursor: result.nextCursor ?? undefined };
}

/**
 * Keeps only the fields that we use. `outputSchema` is dropped, so that the SDK can't reject the result of a call that
 * has already run.
 */
function mendTool({ name, title, description, inputSchema, annotations, execution }: JsonObject): JsonObject {
  if (typeof name !== 'string' || !name) throw new Error('it has no name');
  if (objectIn(execution).taskSupport === 'required') throw new Error('it only runs as an MCP task');
  if (!isJsonObject(inputSchema ?? {})) throw new Error('its inputSchema is not a schema');
  const mended = mendSchema(objectIn(inputSchema));
  const schema = { ...mended, type: 'object' };
  if (![mended.type ?? 'object'].flat().includes('object') || !asOneObject(compileShape(schema, 'its inputSchema')))
    throw new Error('its inputSchema does not describe an object');
  return {
    name,
    description: v.parse(text, description) || v.parse(text, title),
    inputSchema: schema,
    annotations: { readOnlyHint: objectIn(annotations).readOnlyHint === true },
  };
}

function mendResult(result: JsonObject): JsonObject {
  // In the protocol of 2026, the server may first ask for input.
  if ((result.resultType ?? 'complete') !== 'complete') return result;
  const { content, structuredContent: data, isError, resultType, _meta, ...others } = result;
  // A server may give its data in place of a result.
  const structured = data ?? (content === undefined && Object.keys(others).length > 0 ? others : undefined);
  const blocks = [content ?? []].flat().map(mendBlock);
  const isObject = isJsonObject(structured);
  // Before 2026, structured content had to be an object.
  if (structured !== undefined && !isObject && !resultType) blocks.push(mendBlock(JSON.stringify(structured)));
  return {
    resultType,
    content: blocks,
    structuredContent: isObject || resultType ? structured : undefined,
    isError: isError === true || isError === 'true',
  };
}

function mendBlock(written: Json): JsonObject {
  const { success, output } = v.safeParse(block, written);
  if (success) return output;
  // Bytes are never spelt out to the model.
  const withoutBytes = (key: string, value: unknown): unknown =>
    (key === 'data' || key === 'blob') && typeof value === 'string' ? clip(value, MAX_QUOTED_CHARS) : value;
  return { type: 'text', text: typeof written === 'string' ? written : JSON.stringify(written, withoutBytes) };
}

function isBase64(data: string): boolean {
  try {
    atob(data);
    return true;
  } catch {
    return false;
  }
}
