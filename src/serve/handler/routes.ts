import * as v from 'valibot';
import { isJsonObject, type JsonObject } from '../../../machines/json.js';
import { readCommand } from '../commands.js';
import { hasType, jsonResponse, readForm, readJson } from '../http.js';
import { RunEncoder } from '../run-encoder.js';
import { type Caller, parse } from './caller.js';
import { chatRoutes } from './chat-routes.js';
import { MAX_TEXT_BYTES, type NewMessage } from './user-threads.js';

const PAGE_THREADS = 100;
const MAX_PAGE_THREADS = 1_000;

type Route = (caller: Caller, id: string) => Promise<Response>;

const optionalText = v.optional(v.string());
const messageSchema = v.strictObject({
  text: v.string(),
  loop: optionalText,
  replace: optionalText,
  id: optionalText,
  body: v.optional(v.custom<JsonObject>(isJsonObject)),
});
/** A form's fields are text, so it holds `body` as JSON. */
const formSchema = v.strictObject({
  ...messageSchema.entries,
  body: v.optional(v.pipe(v.string(), v.parseJson(), v.custom<JsonObject>(isJsonObject))),
});
const limitSchema = v.optional(v.pipe(v.string(), v.transform(Number), v.safeInteger(), v.minValue(1)));
const querySchema = v.object({ limit: limitSchema, after: optionalText, before: optionalText, events: optionalText });
const changesSchema = v.strictObject({ title: v.string() });

const parseQuery = ({ url }: Request): v.InferOutput<typeof querySchema> =>
  parse(querySchema, Object.fromEntries(new URL(url).searchParams));
const noContent = (): Response => new Response(null, { status: 204 });

/** By path, then by method. */
export const routes: Readonly<Record<string, Readonly<Record<string, Route>>>> = {
  '/threads': {
    GET: async ({ threads, request }) => {
      const { limit = PAGE_THREADS, after } = parseQuery(request);
      return jsonResponse(await threads.list({ limit: Math.min(limit, MAX_PAGE_THREADS), after }));
    },
  },
  '/threads/:id': {
    GET: async ({ threads, request }, id) => {
      const { limit, before } = parseQuery(request);
      return jsonResponse(await threads.read(id, { limit, before }));
    },
    PATCH: async ({ threads, request }, id) => {
      const { title } = parse(changesSchema, await readJson(request, 'A title', MAX_TEXT_BYTES));
      return threads.rename(id, title).then(noContent);
    },
    DELETE: ({ threads }, id) => threads.remove(id).then(noContent),
  },
  '/threads/:id/events': {
    GET: async ({ threads, request }, id) => {
      const { limit, events } = parseQuery(request);
      return threads.stream(id, { limit, withEvents: events === '1' });
    },
  },
  '/threads/:id/messages': {
    POST: async (caller, id) => jsonResponse({ runId: await caller.threads.send(id, await readMessage(caller)) }, 202),
  },
  '/runs/:id': {
    GET: async ({ runs, stream, request }, id) => stream(await runs.readOwnedRun(id), new RunEncoder(request)),
    POST: async ({ runs, request }, id) => runs.command(id, await readCommand(request)).then(noContent),
  },
  '/waits': { GET: async ({ runs, request }) => jsonResponse(await runs.waits(parseQuery(request))) },
  ...chatRoutes,
};

async function readMessage({ request, settings }: Caller): Promise<NewMessage> {
  if (!hasType(request, 'multipart/form-data'))
    return parse(messageSchema, await readJson(request, 'A message', MAX_TEXT_BYTES));
  const fields = [...(await readForm(request, 'A message with files', settings.maxUploadBytes))];
  const texts = Object.fromEntries(fields.filter(([, value]) => typeof value === 'string'));
  const message = parse(formSchema, { text: '', ...texts });
  // A form sends an empty file for an input in which none was chosen, and its line breaks as CRLF.
  const files = fields.flatMap(([, value]) =>
    typeof value === 'string' || (!value.name && value.size === 0) ? [] : value,
  );
  return { ...message, text: message.text.replaceAll('\r\n', '\n'), files };
}
