import type { Boot } from '../document.js';

export function embeddedText(id: 'boot' | 'script' | 'style'): string {
  return document.getElementById(id)?.textContent ?? '';
}

export const boot: Boot = JSON.parse(embeddedText('boot'));
