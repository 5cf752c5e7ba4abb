// Figures and names, as the page writes them.
import type { Usage } from '../../machines/outcome.js';
import type { ListedRun } from '../protocol.js';

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

export function count(value: number): string {
  return compact.format(value).replace('K', 'k');
}

export function plural(value: number, noun: string): string {
  return `${value.toLocaleString('en')} ${noun}${value === 1 ? '' : 's'}`;
}

export function duration(ms: number): string {
  if (ms < 1_000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1_000).toFixed(1)} s`;
  return `${Math.floor(ms / 60_000)} min ${Math.floor((ms % 60_000) / 1_000)} s`;
}

export function dayOrTime(at: number): string {
  const date = new Date(at);
  return date.toDateString() === new Date().toDateString()
    ? date.toLocaleTimeString([], { hour: '2-digit', minute: '2-digit' })
    : date.toLocaleDateString([], { month: 'short', day: 'numeric' });
}

export function statusOf({ status, interrupted }: ListedRun): string {
  return interrupted ? 'interrupted' : status;
}

export function dollars(usd: number): string {
  return `$${usd.toLocaleString('en', usd < 1 ? { maximumSignificantDigits: 3 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 })}`;
}

/** Empty unless a model had a price. It is a floor if another had none. */
export function costOf({ usd, unpriced }: Usage, lead = ''): string {
  return usd === undefined ? '' : `${lead}${unpriced ? '≥ ' : ''}${dollars(usd)}`;
}

export function turnName(number: number): string {
  return number === 0 ? 'Start' : `Turn ${number}`;
}

/** A character that can't be seen, or that reorders others, is written as its escape. */
export function visibleText(text: string): string {
  return text.replace(/(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (hidden) =>
    hidden.replace(/[\s\S]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  );
}

export function visibleJson(value: unknown): string {
  return visibleText(JSON.stringify(value) ?? '');
}
