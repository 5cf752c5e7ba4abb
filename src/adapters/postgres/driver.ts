import { importPeer } from '../optional-peer.js';

export const { default: pg } = await importPeer(() => import('pg'), 'loopchart/postgres', 'pg');
