import * as v from 'valibot';
import { type Flow, hasFailed, MAX_LISTED_URL, textsOf } from './flow.js';

export const PAGE = 20;
const STATUSES = /^(?:(?:\d[\dx]{2}|0|failed)(?:,|$))*$/;

const optionalText = (description: string): v.GenericSchema<string | undefined> =>
  v.optional(v.pipe(v.string(), v.trim(), v.description(description)));

export const filterParams = {
  url: optionalText('Text that the URL contains.'),
  method: optionalText('Such as POST.'),
  status: v.optional(
    v.pipe(
      v.union([v.string(), v.number()]),
      v.transform((status) => String(status).toLowerCase().replaceAll(' ', '')),
      v.check((status) => STATUSES.test(status), 'Write statuses like "404", "4xx,5xx" or "failed".'),
      v.description('Such as "404", "4xx,5xx" or "failed".'),
    ),
  ),
  type: optionalText("Text that the response's media type contains, such as json."),
  skip: v.optional(v.pipe(v.number(), v.integer(), v.minValue(0), v.description('Results to skip, to see more.')), 0),
};

type Filter = Partial<Record<'url' | 'method' | 'status' | 'type', string>>;

export function filtered(flows: readonly Flow[], { url = '', method, status, type = '' }: Filter): Flow[] {
  const statuses = status?.split(',').filter(Boolean) ?? [];
  return flows.filter(
    (flow) =>
      (url && flow.url.length === MAX_LISTED_URL ? textsOf(flow) : flow).url
        .toLowerCase()
        .includes(url.toLowerCase()) &&
      flow.type.includes(type.toLowerCase()) &&
      (!method || flow.method === method.toUpperCase()) &&
      (statuses.length === 0 || statuses.some((wanted) => hasStatus(flow, wanted))),
  );
}

function hasStatus(flow: Flow, wanted: string): boolean {
  if (wanted === 'failed') return hasFailed(flow);
  return [...wanted].every((digit, place) => digit === 'x' || digit === String(flow.status)[place]);
}

export function page(total: number, skip: number, lines: readonly string[]): string {
  const left = total - skip - lines.length;
  const more = left > 0 ? [`${left} more: set skip to ${skip + lines.length}.`] : [];
  return [`Flows that match: ${total}.`, ...lines, ...more].join('\n');
}
