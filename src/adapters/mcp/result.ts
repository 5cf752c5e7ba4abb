import { isDeepStrictEqual } from 'node:util';
import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';

/** What the model is told of a result. Bytes are described, never spelt out. */
export function describeResult({ content = [], structuredContent }: CallToolResult): string {
  const parts = content.map(describeBlock);
  if (structuredContent !== undefined && !repeats(structuredContent, content, parts))
    parts.push(JSON.stringify(structuredContent));
  return parts.join('\n') || '(The tool returned nothing.)';
}

function describeBlock(block: ContentBlock): string {
  switch (block.type) {
    case 'text':
      return block.text;
    case 'resource_link':
      return `[A link to ${block.name}: ${block.uri}] ${block.description ?? ''}`.trim();
    case 'resource': {
      const { resource } = block;
      if ('text' in resource) return `[${resource.uri}]\n${resource.text}`;
      return describeBytes(`${resource.uri}, ${resource.mimeType ?? 'binary'}`, resource.blob);
    }
    default:
      return describeBytes(block.mimeType, block.data);
  }
}

function describeBytes(what: string, base64: string): string {
  return `[${what}, ${Buffer.byteLength(base64, 'base64')} bytes, which can't be shown]`;
}

/** Servers usually send a result both ways, and often wrap the structured one in a single key. */
function repeats(structured: unknown, content: readonly ContentBlock[], parts: readonly string[]): boolean {
  const values = Object.values(Object(structured));
  const text = parts.join('\n');
  const told = [content, parts, text, parsed(text)];
  return [structured, ...(values.length === 1 ? values : [])].some((value) =>
    told.some((form) => isDeepStrictEqual(value, form)),
  );
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
