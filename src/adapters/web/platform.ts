import type { Platform } from '../../run/platform.js';

export const platform: Platform = {
  compileTemplate() {
    throw new Error('outside Node, give a precompiled template or a function, since compiling needs eval');
  },
  async sha256(bytes) {
    const digest = await crypto.subtle.digest('SHA-256', await new Response(bytes).arrayBuffer());
    return Array.from(new Uint8Array(digest), (byte) => byte.toString(16).padStart(2, '0')).join('');
  },
  later: (work) => void setTimeout(work),
  // What a desktop browser gives a page.
  heapBytes: () => 4e9,
  reopen: () => undefined,
  async saveArtifact() {
    throw new Error('Outside Node there are no folders: give `artifacts` a function.');
  },
  debugWatcher: () => undefined,
};
