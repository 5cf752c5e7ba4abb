import { createHash } from 'node:crypto';

const MAX_CHARS = 64;
const HASH_CHARS = 8;

/** A tool under one of these names would replace the engine's own action. */
const RESERVED = [
  'directly_answer',
  'finish',
  'recall_result',
  'ask_for_clarification',
  'request_verification',
  'search_capabilities',
  'load_capability',
  'read_skill_resource',
  'read_attachment',
];

/**
 * Returns a valid, unique action name for each path of server and tool. The names don't depend on the paths' order, so
 * stored runs still resume if that changes.
 */
export function nameActions(paths: readonly (readonly string[])[]): string[] {
  const plain = paths.map((path) => path.join('__').replace(/[^\w-]/g, '_'));
  const uses = new Map<string, number>();
  for (const name of [...RESERVED, '', ...plain]) uses.set(name, (uses.get(name) ?? 0) + 1);
  return plain.map((name, index) => {
    if (name.length <= MAX_CHARS && uses.get(name) === 1) return name;
    const hash = createHash('sha256').update(JSON.stringify(paths[index])).digest('hex');
    return `${name.slice(0, MAX_CHARS - HASH_CHARS - 1)}_${hash.slice(0, HASH_CHARS)}`;
  });
}
