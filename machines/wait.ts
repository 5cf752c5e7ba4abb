import type { Json } from './json.js';

export type Wait = { readonly waitId: string; readonly deadline?: number } & (
  | { readonly kind: 'question'; readonly question: string }
  | { readonly kind: 'job'; readonly job: Json; readonly question?: string }
  | { readonly kind: 'approval'; readonly action: string; readonly params: Json }
);
