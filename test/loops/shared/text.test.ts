import { gzipSync } from 'node:zlib';
import { describe, expect, it, vi } from 'vitest';
import { MAX_PIECE_LENGTH, readLines, readText, textAttachment } from '../../../loops/shared/text.js';

function source(bytes, chunkSize = 65_536) {
  const open = () => {
    let at = 0;
    return new ReadableStream({
      pull(controller) {
        if (at >= bytes.length) return controller.close();
        controller.enqueue(bytes.subarray(at, at + chunkSize));
        at += chunkSize;
      },
    });
  };
  return { name: 'a.log', open };
}

function endless(cancel) {
  const chunk = Buffer.from('line\n'.repeat(1000));
  return { name: 'a.log', open: () => new ReadableStream({ pull: (controller) => controller.enqueue(chunk), cancel }) };
}

async function linesOf(attachment, options?) {
  const lines = [];
  for await (const batch of readLines(attachment, options)) lines.push(...batch);
  return lines;
}

const lines = Array.from({ length: 900 }, (_, index) => (index % 7 === 2 ? '' : `línea ${index} 日志 🙂`));
const text = `${lines.join('\n')}\n`;
const utf16 = () => Buffer.from(`\ufeff${text}`, 'utf16le');

describe('readLines', () => {
  it.each([
    ['UTF-8', Buffer.from(text)],
    ['no last line break', Buffer.from(text.trimEnd())],
    ['CRLF', Buffer.from(text.replaceAll('\n', '\r\n'))],
    ['CR', Buffer.from(text.replaceAll('\n', '\r'))],
    ['a BOM', Buffer.from(`\ufeff${text}`)],
    ['UTF-16LE', utf16()],
    ['UTF-16BE', utf16().swap16()],
    ['gzip', gzipSync(text)],
    ['gzipped UTF-16', gzipSync(utf16())],
  ])('reads %s, whatever the chunks', async (_, bytes) => {
    for (const chunkSize of [1, 1001, 1e6]) {
      const expected = lines.map((line, index) => ({ number: index + 1, text: line, offset: 0 }));
      expect(await linesOf(source(bytes, chunkSize))).toEqual(expected);
    }
  });

  it('numbers lines as grep does when one holds a CR', async () => {
    expect((await linesOf(textAttachment('a', 'a\rb\nc'))).map((line) => line.text)).toEqual(['a\rb', 'c']);
  });

  it('gives a very long line in bounded pieces that lose no phrase', async () => {
    const long = `${'x'.repeat(MAX_PIECE_LENGTH - 3)}needle${'y'.repeat(200_000)}`;
    const found = await linesOf(textAttachment('a', `${long}\nnext`));
    expect(found.pop()).toEqual({ number: 2, text: 'next', offset: 0 });
    expect(found.some((piece) => piece.text.includes('needle'))).toBe(true);
    for (const { number, text, offset } of found) {
      expect([number, text]).toEqual([1, long.slice(offset, offset + MAX_PIECE_LENGTH)]);
    }
    expect(found.at(-1).offset + found.at(-1).text.length).toBe(long.length);
  });

  it('refuses binary data, but not text with a stray NUL', async () => {
    const binary = Buffer.from(Array.from({ length: 4000 }, (_, index) => (index * 37) % 256));
    await expect(linesOf(source(binary))).rejects.toThrow('a.log is a binary file');
    expect(await linesOf(source(Buffer.from(`\0${text}`)))).toHaveLength(900);
  });

  it('refuses a gzip file that was cut off', async () => {
    await expect(linesOf(source(gzipSync(text).subarray(0, 500)))).rejects.toThrow('damaged or incomplete gzip');
  });

  it('does not blame the file when reading it fails', async () => {
    const chunks = [gzipSync(text).subarray(0, 500)];
    const pull = (controller) =>
      chunks.length ? controller.enqueue(chunks.pop()) : controller.error(new Error('EIO'));
    await expect(linesOf({ name: 'a', open: () => new ReadableStream({ pull }) })).rejects.toThrow('EIO');
  });

  it.each([
    ['never waits', endless],
    ['never answers', (cancel) => ({ name: 'a', open: () => new ReadableStream({ cancel }) })],
  ])('stops at a cancel, and closes a source that %s', async (_, make) => {
    const cancel = vi.fn();
    const read = async () => {
      for await (const _ of readLines(make(cancel), { signal: AbortSignal.timeout(20) }));
    };
    await expect(read()).rejects.toMatchObject({ name: 'TimeoutError' });
    expect(cancel).toHaveBeenCalledOnce();
  });
});

describe('readText', () => {
  it('reads all of a short text', async () => {
    expect(await readText(source(utf16()), { maxLength: text.length })).toEqual({ text, truncated: false });
  });

  it('stops reading at the limit', async () => {
    const cancel = vi.fn();
    expect(await readText(endless(cancel), { maxLength: 7 })).toEqual({ text: 'line\nli', truncated: true });
    await vi.waitFor(() => expect(cancel).toHaveBeenCalledOnce());
  });
});
