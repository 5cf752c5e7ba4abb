import { createHash } from 'node:crypto';
import { createRequire } from 'node:module';
import type { Precompiled } from '../../define/template/precompiled.js';
import type { Platform } from '../../run/platform.js';
import { debugFiles } from './debug-files.js';
import { fileAttachment } from './file-attachment.js';
import { saveArtifact } from './save-artifact.js';

type Compiler = { compile(source: string, filters: [], extensions: [], name: string, options: object): string };

export const platform: Platform = {
  compileTemplate(source) {
    // Loaded on first use: most programs have only precompiled templates.
    const compiler = createRequire(import.meta.url)('nunjucks/src/compiler.js') as Compiler;
    const options = { throwOnUndefined: true, trimBlocks: true, lstripBlocks: true };
    return new Function(
      compiler.compile(source.replaceAll('\r\n', '\n'), [], [], 'template', options),
    )() as Precompiled;
  },
  async sha256(bytes) {
    const hash = createHash('sha256');
    await bytes.pipeTo(new WritableStream({ write: (chunk) => void hash.update(chunk) }));
    return hash.digest('hex');
  },
  heapBytes: () => process.getBuiltinModule('node:v8').getHeapStatistics().heap_size_limit,
  reopen: fileAttachment,
  saveArtifact,
  debugWatcher(given, messagesOf) {
    const setting = given ?? /^(1|true)$/i.test(process.env.LOOPCHART_DEBUG ?? '');
    return setting ? debugFiles(messagesOf, setting === true ? undefined : setting) : undefined;
  },
};
