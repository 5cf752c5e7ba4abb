import type { Json } from './json.js';

export type Wait = { readonly waitId: string; readonly deadline?: number } & (
  | { readonly kind: 'question'; readonly question: string }
  | { readonly kind: 'job'; readonly job: Json; readonly question?: string }
  | { readonly kind: 'approval'; readonly action: string; readonly params: Json }
);

/** The JSON Schema of a reply to a wait. Its fields are plain values. */
export type ReplySchema = {
  readonly type: 'object';
  readonly properties: Readonly<Record<string, { readonly type: 'string' | 'boolean' }>>;
  readonly required: readonly string[];
};

export interface WaitKind {
  /** Who may answer over HTTP: the user who began the run, a user whom the app allows, or nobody but the server's own code. */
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

/** What each kind of wait accepts, and from whom. */
export const WAIT_KINDS: Readonly<Record<Wait['kind'], WaitKind>> = {
  question: { from: 'owner', reply: TEXT, takesOp: true },
  approval: { from: 'approver', reply: DECISION, takesOp: false },
  job: { from: 'server', reply: TEXT, takesOp: true },
};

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

/** No other field may ride along, since an approval covers exactly the params that were shown. */
export function fitsReply({ properties, required }: ReplySchema, value: unknown): boolean {
  const given = Object(value) as Record<string, unknown>;
  const fits = (name: string): boolean =>
    Object.hasOwn(properties, name) &&
    (typeof given[name] === properties[name]?.type || (given[name] === undefined && !required.includes(name)));
  return [...required, ...Object.keys(given)].every(fits);
}

/** For messages, such as `{ approved, reason? }`. */
export function describeReply({ properties, required }: ReplySchema): string {
  const fields = Object.keys(properties).map((name) => (required.includes(name) ? name : `${name}?`));
  return `{ ${fields.join(', ')} }`;
}
