// Temporal takes 2 MB in a payload, and keeps each one in a history. So a large value travels in pages.

/** At three bytes a character, a page still fits a payload. */
export const PAGE_CHARS = 500_000;

/** Refers to a large value, whose pages one execution of the workflow holds under the `ticket`. */
export type PageTicket = { readonly execution: string; readonly ticket: string; readonly pages: number };

export type Payload<Value> = { readonly value: Value } | PageTicket;

export function slicePage(text: string, index: number): string {
  return text.slice(index * PAGE_CHARS, (index + 1) * PAGE_CHARS);
}

export function countPages(text: string): number {
  return Math.ceil(text.length / PAGE_CHARS);
}

export async function unpackPayload<Value>(
  payload: Payload<Value>,
  read: (claim: PageTicket, index: number) => Promise<string>,
): Promise<Value> {
  if ('value' in payload) return payload.value;
  let text = '';
  for (let index = 0; index < payload.pages; index++) text += await read(payload, index);
  return JSON.parse(text) as Value;
}
