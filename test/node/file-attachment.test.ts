import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, relative } from 'node:path';
import { PassThrough, Readable } from 'node:stream';
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest';
import { fileAttachment, openAttachment, spoolAttachment } from '../../src/adapters/node/file-attachment.js';

const content = 'a line of text\n'.repeat(20_000);
const textOf = (attachment) => new Response(attachment.open()).text();
let folder: string;

beforeEach(() => {
  folder = mkdtempSync(join(tmpdir(), 'attachment-'));
});

afterEach(() => {
  vi.unstubAllEnvs();
  rmSync(folder, { recursive: true });
});

describe('fileAttachment', () => {
  it('has the name and absolute path of the file, and opens many times', async () => {
    const path = join(folder, 'a.log');
    writeFileSync(path, content);
    const attachment = fileAttachment(relative('.', path));
    expect(attachment).toMatchObject({ name: 'a.log', ref: path });
    expect(await Promise.all([textOf(attachment), textOf(attachment)])).toEqual([content, content]);
    rmSync(path);
    await expect(textOf(attachment)).rejects.toThrow('a.log: no such file');
  });

  it('names a missing file and a folder', () => {
    expect(() => fileAttachment('missing.log')).toThrow('Cannot read missing.log: no such file.');
    expect(() => fileAttachment(folder)).toThrow('is a folder');
  });
});

describe('spoolAttachment', () => {
  it('opens many times, and leaves nothing in the temporary folder', async () => {
    vi.stubEnv('TMPDIR', folder);
    const attachment = await spoolAttachment('stdin', Readable.from([content, Buffer.from('end')]));
    expect(readdirSync(folder)).toEqual([]);
    await attachment.open().cancel();
    expect(await Promise.all([textOf(attachment), textOf(attachment)])).toEqual([`${content}end`, `${content}end`]);
    await attachment.close();
  });

  it('stops waiting for a silent stream at a cancel', async () => {
    const spooling = spoolAttachment('stdin', new PassThrough(), { signal: AbortSignal.timeout(10) });
    await expect(spooling).rejects.toThrow('aborted');
  });
});

it.skipIf(process.platform === 'win32')('openAttachment spools a named pipe', async () => {
  const path = join(folder, 'pipe');
  execFileSync('mkfifo', [path]);
  expect(() => fileAttachment(path)).toThrow('is a pipe');
  const [attachment] = await Promise.all([openAttachment(path), writeFile(path, content)]);
  expect([await textOf(attachment), await textOf(attachment)]).toEqual([content, content]);
});
