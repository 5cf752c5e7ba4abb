import { setupLoop } from 'loopchart';
import type { Review } from './review.js';

export const { defineAction, defineLoop } = setupLoop<{ vars: Review }>();
