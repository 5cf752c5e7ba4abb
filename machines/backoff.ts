/**
 * Returns the pause after this many failed tries. It doubles each time, and `jitter`, from 0 to 1, takes off up to half
 * of it.
 */
export function backoffMs(tries: number, firstMs: number, longestMs: number, jitter: number = Math.random()): number {
  return (Math.min(longestMs, firstMs * 2 ** (tries - 1)) * (1 + jitter)) / 2;
}
