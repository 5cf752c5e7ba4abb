/** Hashes a text to nine letters and digits. The hash tells texts apart, but is not cryptographic. */
export function hashText(text: string): string {
  let [low, high] = [0x811c9dc5, text.length];
  for (let index = 0; index < text.length; index++) {
    low = Math.imul(low ^ text.charCodeAt(index), 0x01000193);
    high = Math.imul((high << 5) | (high >>> 27), 0x9e3779b1) ^ low;
  }
  return ((high >>> 18) * 2 ** 32 + (low >>> 0)).toString(36).padStart(9, '0');
}
