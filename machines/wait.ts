import { isJsonObject, type Json } from './json.js';

/**
 * Something that a run waits for: the user's answer to a `question`, a `job`, an `approval`, or the result of a
 * `client` tool. `WaitResponse` says what answers each `kind`.
 */
export type Wait = {
  /** Identifies the wait, for `respond`. It stays the same after a resume. */
  readonly waitId: string;
  /** When the wait times out, in milliseconds since 1970. It is missing if there is no deadline. */
  readonly deadline?: number;
} & (
  | { readonly kind: 'question'; readonly question: string }
  /** The run waits for a background job, which `job` describes. */
  | { readonly kind: 'job'; readonly job: Json; readonly question?: string }
  /** A call needs a person's approval. With `editable`, the approver may give other params. */
  | { readonly kind: 'approval'; readonly action: string; readonly params: Json; readonly editable?: true }
  /** The model has called a tool that runs in the page of the user who began the run. */
  | { readonly kind: 'client'; readonly action: string; readonly params: Json }
);

/**
 * What a person or their page has answered a wait with. `text` is an answer or an approver's reason, after `redact`.
 */
export type Replied = {
  readonly text?: string;
  readonly approved?: boolean;
  /** The params that an approver wrote. */
  readonly params?: Json;
  /** Set if a client tool gave an error, or no result in time. */
  readonly failed?: true;
};

/** The JSON Schema of a reply to a wait. A field with no `type` takes any JSON. */
export type ReplySchema = {
  readonly type: 'object';
  readonly properties: Readonly<Record<string, { readonly type?: 'string' | 'boolean' | 'object' }>>;
  readonly required: readonly string[];
  /** Set if a reply has exactly one of the fields. */
  readonly minProperties?: 1;
  readonly maxProperties?: 1;
};

export interface WaitKind {
  /** Who may answer over HTTP: the user who began the run, a user whom the app allows, or only the server's code. */
  readonly from: 'owner' | 'approver' | 'server';
  readonly reply: ReplySchema;
  /** Whether code may answer with an op instead. */
  readonly takesOp: boolean;
}

const TEXT: ReplySchema = { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] };
const DECISION: ReplySchema = {
  type: 'object',
  properties: { approved: { type: 'boolean' }, reason: { type: 'string' } },
  required: ['approved'],
};
const DECISION_WITH_PARAMS: ReplySchema = {
  type: 'object',
  properties: { approved: { type: 'boolean' }, reason: { type: 'string' }, params: { type: 'object' } },
  required: ['approved'],
};
const RESULT: ReplySchema = {
  type: 'object',
  properties: { result: {}, error: { type: 'string' } },
  required: [],
  minProperties: 1,
  maxProperties: 1,
};

/** What each kind of wait accepts, and from whom. */
export const WAIT_KINDS: Readonly<Record<Wait['kind'], WaitKind>> = {
  question: { from: 'owner', reply: TEXT, takesOp: true },
  approval: { from: 'approver', reply: DECISION, takesOp: false },
  client: { from: 'owner', reply: RESULT, takesOp: false },
  job: { from: 'server', reply: TEXT, takesOp: true },
};

/** Whether some kind of wait takes this as its reply. */
export function isReply(value: unknown): boolean {
  return [TEXT, DECISION_WITH_PARAMS, RESULT].some((schema) => fitsReply(schema, value));
}

export function chooseReplySchema(wait: Wait): ReplySchema {
  return wait.kind === 'approval' && wait.editable ? DECISION_WITH_PARAMS : WAIT_KINDS[wait.kind].reply;
}

export function isForPerson({ kind }: Wait): boolean {
  return WAIT_KINDS[kind].from !== 'server';
}

/** Whether the wait is answered with yes or no, rather than with text. */
export function takesDecision({ kind }: Pick<Wait, 'kind'>): boolean {
  return WAIT_KINDS[kind].reply === DECISION;
}

export function isPastDeadline({ deadline }: Pick<Wait, 'deadline'>): boolean {
  return deadline !== undefined && Date.now() > deadline;
}

/**
 * Checks a reply against its schema. It refuses unknown fields, because an approval must cover exactly the params that
 * the approver saw or wrote.
 */
export function fitsReply({ properties, required, maxProperties }: ReplySchema, value: unknown): boolean {
  const given = Object(value) as Record<string, unknown>;
  const fits = (name: string): boolean => {
    if (!Object.hasOwn(properties, name)) return false;
    const [type, field] = [properties[name]?.type, given[name]];
    if (field === undefined) return !required.includes(name);
    return type === 'object' ? isJsonObject(field) : type === undefined || typeof field === type;
  };
  const count = Object.values(given).filter((field) => field !== undefined).length;
  return [...required, ...Object.keys(given)].every(fits) && count === (maxProperties ?? count);
}

/** Describes the shape of a reply for an error message, as in `{ approved, reason? }`. */
export function describeReply({ properties, required, maxProperties }: ReplySchema): string {
  const names = Object.keys(properties);
  if (maxProperties) return names.map((name) => `{ ${name} }`).join(' or ');
  return `{ ${names.map((name) => (required.includes(name) ? name : `${name}?`)).join(', ')} }`;
}
