import { noSpin, type SpinSettings, type SpinWatch } from './spin.js';

export type ReflectionLevel = 'standard' | 'deep' | 'critical';

export type Perception = {
  readonly topics: readonly string[];
  readonly keywords: readonly string[];
  readonly summary: string;
  readonly confidence: number;
};

export type GuardSettings = {
  readonly spin: SpinSettings | false;
  readonly verification: { readonly every: number; readonly onExit: boolean } | false;
  readonly reflection: boolean;
  readonly perception: { readonly every: number } | false;
};

export type GuardState = {
  readonly spin: SpinWatch;
  readonly verification: { readonly at: number; readonly asked: boolean; readonly sentBack: number };
  readonly reflection: ReflectionLevel | null;
  readonly perception: { readonly at: number; readonly doublings: number; readonly latest: Perception | null };
};

export const restingGuards: GuardState = {
  spin: noSpin,
  verification: { at: 0, asked: false, sentBack: 0 },
  reflection: null,
  perception: { at: 0, doublings: 0, latest: null },
};
