// The entry point under plain Node, where a missing React would otherwise fail before any code could explain it.
// Bundlers take index.ts, which has no top-level await.
import { importPeer } from '../optional-peer.js';
import type * as Entry from './index.js';

export const { useLoop, useThread }: typeof Entry = await importPeer(
  () => import('./index.js'),
  'loopchart/react',
  'react',
);
