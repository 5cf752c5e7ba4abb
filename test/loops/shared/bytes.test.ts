import { gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { readBytes } from '../../../loops/shared/bytes.js';

async function read(bytes, size) {
  const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
    bytes.subarray(at * size, (at + 1) * size),
  );
  const parts = [];
  for await (const part of readBytes({ name: 'a.gz', open: () => ReadableStream.from(chunks) })) parts.push(part);
  return Buffer.concat(parts).toString();
}

const members = ['one\n', '', 'two\n'.repeat(50_000), 'three\n'];
const zipped = Buffer.concat(members.map((text) => gzipSync(text)));

it.each([1, 7, gzipSync(members[0]).length, 100_000])(
  'reads every member of a padded gzip that comes %i bytes at a time',
  async (size) => {
    expect(await read(Buffer.concat([zipped, Buffer.alloc(40)]), size)).toBe(members.join(''));
  },
);

it('refuses a later member that is cut off, or whose checksum is wrong', async () => {
  await expect(read(zipped.subarray(0, -3), 100_000)).rejects.toThrow('damaged or incomplete');
  await expect(read(zipped.with(-6, zipped.at(-6) ^ 1), 100_000)).rejects.toThrow('damaged or incomplete');
});
