/** The first bytes of each type of file that models take, with each byte as one character. */
const SIGNATURES: Readonly<Record<string, RegExp>> = {
  'image/png': /^\x89PNG\r\n/,
  'image/jpeg': /^\xff\xd8\xff/,
  'image/gif': /^GIF8[79]a/,
  'image/webp': /^RIFF.{4}WEBP/s,
  'application/pdf': /^%PDF-/,
};

export const SIGNATURE_BYTES = 12;

export function sniffMediaType(bytes: Uint8Array): string | undefined {
  const head = String.fromCharCode(...bytes.subarray(0, SIGNATURE_BYTES));
  return Object.keys(SIGNATURES).find((type) => SIGNATURES[type]?.test(head));
}

/** Guesses the media type from a file's name. Returns undefined unless that is a picture's or a PDF's. */
export function guessMediaType(name: string): string | undefined {
  const extension = /\.(png|jpe?g|gif|webp|avif|hei[cf]|bmp|tiff?|pdf)$/i.exec(name)?.[1]?.toLowerCase();
  if (extension === 'pdf') return 'application/pdf';
  return extension && `image/${{ jpg: 'jpeg', tif: 'tiff' }[extension] ?? extension}`;
}

/** Returns a media type in lower case, without parameters such as `charset`. */
export function normalizeMediaType(mediaType: string): string {
  return mediaType.replace(/;.*/s, '').trim().toLowerCase();
}

export function isPictureOrPdf(mediaType: string): boolean {
  return mediaType.startsWith('image/') || mediaType === 'application/pdf';
}

export function isAccepted(mediaType: string, accepts: readonly string[] = []): boolean {
  return accepts.some((type) => type === mediaType || (type.endsWith('/*') && mediaType.startsWith(type.slice(0, -1))));
}

export function isText(mediaType: string): boolean {
  return /^text\/|^application\/(?:[\w.-]+\+)?(?:x-)?(?:json|ndjson|jsonl|xml|yaml|toml|csv|sql|javascript)$/.test(
    mediaType,
  );
}
