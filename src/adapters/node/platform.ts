import { createHash } from 'node:crypto';
import type { Precompiled } from '../../define/template/precompiled.js';
import type { Platform } from '../../run/platform.js';
import { createDebugWatcher } from './debug-files.js';
import { fileAttachment } from './file-attachment.js';
import { saveArtifact } from './save-artifact.js';
import { loadCompiler } from './template-compiler.js';

export const platform: Platform = {
  compileTemplate(source) {
    const options = { throwOnUndefined: true, trimBlocks: true, lstripBlocks: true };
    return new Function(
      loadCompiler().compile(source.replaceAll('\r\n', '\n'), [], [], 'template', options),
    )() as Precompiled;
  },
  async sha256(bytes) {
    const hash = createHash('sha256');
    if (typeof bytes === 'string' || ArrayBuffer.isView(bytes)) hash.update(bytes);
    else await bytes.pipeTo(new WritableStream({ write: (chunk) => void hash.update(chunk) }));
    return hash.digest('hex');
  },
  later: (work) => void setImmediate(work),
  heapBytes: () => process.getBuiltinModule('node:v8').getHeapStatistics().heap_size_limit,
  reopen: fileAttachment,
  saveArtifact,
  debugWatcher(given, messagesOf) {
    const setting = given ?? /^(1|true)$/i.test(process.env.LOOPCHART_DEBUG ?? '');
    return setting ? createDebugWatcher(messagesOf, setting === true ? undefined : setting) : undefined;
  },
};
