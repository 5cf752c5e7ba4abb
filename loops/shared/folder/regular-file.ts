import type { FileHandle } from 'node:fs/promises';
import type { Attachment } from 'loopchart';
import { node } from './node.js';

const CHUNK_BYTES = 65_536;

/** Opens a file that is neither a link nor a pipe or device, on which a read could wait for ever. */
export async function openRegular(realPath: string, name: string): Promise<FileHandle> {
  const { constants, lstat, open } = node('fs/promises');
  const stats = await lstat(realPath);
  if (!stats.isFile()) throw new Error(`${name} is ${stats.isDirectory() ? 'a folder' : 'not a regular file'}.`);
  // The flags cover a swap since the look above.
  return open(realPath, constants.O_RDONLY | constants.O_NONBLOCK | constants.O_NOFOLLOW);
}

export function regularFile(realPath: string, name: string): Attachment {
  return {
    name,
    open(): ReadableStream<Uint8Array> {
      const opened = openRegular(realPath, name);
      const close = async (): Promise<void> => (await opened).close();
      return new ReadableStream({
        async pull(controller): Promise<void> {
          const file = await opened;
          const { buffer, bytesRead } = await file.read(new Uint8Array(CHUNK_BYTES)).catch(async (error) => {
            await close();
            throw error;
          });
          if (bytesRead > 0) return controller.enqueue(buffer.subarray(0, bytesRead));
          await close();
          controller.close();
        },
        cancel: close,
      });
    },
  };
}
