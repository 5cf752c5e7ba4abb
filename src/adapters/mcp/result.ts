import { isDeepStrictEqual } from 'node:util';
import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';
import { isPictureOrPdf, normalizeMediaType } from '../../define/media-type.js';
import type { ModelFile } from '../../define/model.js';

/** Returns the text that the model is told of a result. Of bytes, it gives only the type and size. */
export function describeResult({ content = [], structuredContent }: CallToolResult): string {
  const parts = content.map(describeBlock);
  if (structuredContent !== undefined && !repeats(structuredContent, content, parts))
    parts.push(JSON.stringify(structuredContent));
  return parts.join('\n') || '(The tool returned nothing.)';
}

/** Returns the pictures and PDFs in a result. */
export function extractFiles({ content = [] }: CallToolResult, tool: string): ModelFile[] {
  const files = content.flatMap((block, index): ModelFile[] => {
    if (block.type === 'image')
      return [{ name: `${tool}-${index + 1}`, mediaType: block.mimeType, base64: block.data }];
    if (block.type !== 'resource' || !('blob' in block.resource)) return [];
    const { uri, mimeType = '', blob } = block.resource;
    return [{ name: uri, mediaType: mimeType, base64: blob }];
  });
  return files.filter(({ mediaType }) => isPictureOrPdf(normalizeMediaType(mediaType)));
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
      return describeBytes(resource.mimeType ?? 'binary', resource.blob, `${resource.uri}, `);
    }
    default:
      return describeBytes(block.mimeType, block.data);
  }
}

function describeBytes(mediaType: string, base64: string, source = ''): string {
  const unseen = isPictureOrPdf(normalizeMediaType(mediaType)) ? '' : ", which can't be shown";
  return `[${source}${mediaType}, ${Buffer.byteLength(base64, 'base64')} bytes${unseen}]`;
}

/**
 * Whether the structured result only repeats the content. Servers usually send both, and often wrap the structured one
 * in a single key.
 */
function repeats(structured: unknown, content: readonly ContentBlock[], parts: readonly string[]): boolean {
  const values = Object.values(Object(structured));
  const text = parts.join('\n');
  const told = [content, parts, text, parseIfJson(text)];
  return [structured, ...(values.length === 1 ? values : [])].some((value) =>
    told.some((form) => isDeepStrictEqual(value, form)),
  );
}

function parseIfJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
