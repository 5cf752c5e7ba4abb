// Turns what a tool's `toModelOutput` gives into an op's feedback and files.
import { type Json, jsonToText } from '../../../../machines/json.js';
import { toBase64 } from '../../../define/base64.js';
import type { ModelFile } from '../../../define/model.js';

type Bytes = string | Uint8Array | ArrayBuffer;

/** Version 7 says in `data` what kind of data a file has. Version 6 says it in `type`. */
interface Item {
  readonly type: string;
  readonly text?: string;
  readonly url?: string | URL;
  readonly data?: string | (Pick<Item, 'type' | 'text' | 'url'> & { readonly data?: Bytes });
  readonly mediaType?: string;
  readonly filename?: string;
}

type ModelOutput =
  | { readonly type: 'text' | 'json'; readonly value: Json }
  | { readonly type: 'error-text' | 'error-json'; readonly value: Json }
  | { readonly type: 'execution-denied'; readonly reason?: string }
  | { readonly type: 'content'; readonly value: readonly Item[] };

/** What the model is to be told of a call: an error, or else feedback and perhaps files. */
export type Told = { readonly error?: string; readonly feedback?: Json; readonly files?: readonly ModelFile[] };

export function readModelOutput(given: unknown, toolName: string): Told {
  const output = Object(given) as ModelOutput;
  switch (output.type) {
    case 'text':
    case 'json':
      return { feedback: output.value };
    case 'error-text':
    case 'error-json':
      return { error: jsonToText(output.value) };
    case 'execution-denied':
      return { error: output.reason ?? 'It was denied.' };
    case 'content': {
      const read = output.value.map((item) => readItem(item, toolName));
      const files = read.filter((item) => typeof item !== 'string');
      return { feedback: read.filter((item) => typeof item === 'string').join('\n'), files };
    }
    default:
      throw new TypeError(`toModelOutput gave no "type" that the AI SDK knows. The tool itself has run.`);
  }
}

/** Turns an error or files into text, since a client tool's result can reach the model only as feedback. */
export function flattenTold({ error, feedback = null, files = [] }: Told): Json {
  if (error !== undefined) return `The action failed: ${error}`;
  const notices = files.map(({ mediaType }) => `(A file of the type ${mediaType} is left out.)`);
  return notices.length > 0 ? [feedback, ...notices].filter(Boolean).join('\n') : feedback;
}

function readItem(item: Item, toolName: string): string | ModelFile {
  const { filename: name = toolName, mediaType = 'application/octet-stream' } = item;
  const { text, url, data } = typeof item.data === 'object' ? item.data : { ...item, data: item.data };
  if (text !== undefined) return text;
  if (data !== undefined)
    return { name, mediaType, base64: typeof data === 'string' ? data : toBase64(new Uint8Array(data)) };
  const [, inlineType, base64] = /^data:([^;,]+)[^,]*;base64,(.*)$/s.exec(String(url)) ?? [];
  if (inlineType && base64) return { name, mediaType: inlineType, base64 };
  // A tool's result may name any address, so none is fetched.
  return url ? `A file that you can't be shown is at ${url}` : `(Content of the type "${item.type}" is left out.)`;
}
