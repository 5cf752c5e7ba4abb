import { importPeer } from '../optional-peer.js';

export const otel: typeof import('@opentelemetry/api') = await importPeer(
  () => import('@opentelemetry/api'),
  'loopchart/otel',
  '@opentelemetry/api',
);
